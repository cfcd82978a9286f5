"""How a pmap gets devices for the pmaps inside it, which it meets only as it traces its body.

The outermost one binds a name for each mesh axis that an inner one could want. Afterwards it looks
which of them were used, and makes its mesh to suit. So no body is traced twice.
"""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from ..lowering.stage1_plan.layouts import MeshAxis
from ..lowering.stage2_analyse.tracing import Scope


class InnerAxis(NamedTuple):
    """The mesh axis for an inner pmap."""

    #: The product of the sizes of the pmaps between it and the outermost.
    between: int
    size: int

    @property
    def name(self) -> str:
        return f"pmap_{self.between}x{self.size}"


def inner_axes(devices_per_row: int) -> list[InnerAxis]:
    """All that fit on the devices that one row of the outermost pmap can have."""
    return [
        InnerAxis(between, size)
        for between in range(1, devices_per_row)
        for size in range(2, devices_per_row // between + 1)
    ]


def bound_names(axes: Sequence[InnerAxis]) -> tuple[tuple[Hashable, int], ...]:
    return tuple((MeshAxis(axis.name), axis.size) for axis in axes)


def inner_axis(size: int, enclosing: Sequence[Scope]) -> InnerAxis:
    """For a pmap inside these pmaps. The first name that each binds is that of its rows."""
    return InnerAxis(math.prod(scope.sizes[0][1] for scope in enclosing[1:]), size)


def widest_chain(used: Collection[InnerAxis], between: int = 1) -> list[InnerAxis]:
    """The pmaps, one inside the other, that need the most devices. Others are vectorised."""
    chains = [
        [axis, *widest_chain(used, between * axis.size)] for axis in used if axis.between == between
    ]
    return max(chains, key=lambda chain: math.prod(axis.size for axis in chain), default=[])
