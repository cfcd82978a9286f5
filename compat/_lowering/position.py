"""Where in a map's devices, loops and blocks the interpreter stands."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from .plan import Block, Layout, Names, Plan
from .stacking import stack, unstack
from .tracing import Scope

ACROSS: dict[str, Callable[..., Any]] = {"psum": lax.psum, "pmax": lax.pmax, "pmin": lax.pmin}
WITHIN: dict[str, Callable[..., Any]] = {
    "psum": lambda x, dims: jnp.sum(x, dims, x.dtype),
    "pmax": jnp.max,
    "pmin": jnp.min,
}


@dataclass(frozen=True)
class Position:
    plan: Plan
    #: The traits (see `flow.Trait`) that make an equation worth rewriting.
    rewrites: int
    #: The maps around the body, its own included, for rules that are traced late.
    scopes: tuple[Scope, ...] = ()
    #: Each name's vmap. A block of one row has none.
    vmaps: Mapping[Hashable, Block] = field(default_factory=dict)
    #: For each looped name, the first row of the current block among the device's rows.
    offsets: Mapping[Hashable, Any] = field(default_factory=dict)
    #: This device's index along each mesh axis. JAX 0.6 aborts if a small loop asks for it.
    coordinates: Mapping[Hashable, Any] = field(default_factory=dict)
    #: False for a row that is only carried along through a branch or loop.
    live: Any = True

    def only_if(self, condition: Any) -> "Position":
        return replace(self, live=condition & self.live)

    def detach(self) -> tuple[Any, Callable[[Any], "Position"]]:
        """The traced parts as a pytree, and a function that holds none and puts them back."""
        static = replace(self, offsets={}, coordinates={}, live=True)
        names, axes = list(self.offsets), list(self.coordinates)

        def attach(traced: Any) -> "Position":
            offsets, coordinates = dict(zip(names, traced[0])), dict(zip(axes, traced[1]))
            return replace(static, offsets=offsets, coordinates=coordinates, live=traced[2])

        return ([*self.offsets.values()], [*self.coordinates.values()], self.live), attach

    def along(self, axes: Sequence[Hashable]) -> Any:
        """The index over several mesh axes, the first most significant."""
        index: Any = np.int32(0)
        for number, axis in enumerate(axes):
            own = self.coordinates[axis] if axis in self.coordinates else lax.axis_index(axis)
            index = index * lax.psum(1, axis) + own if number else own
        return index

    def from_device(self, x: Any, axes: Sequence[Hashable], source: int = 0) -> Any:
        """The value that one device holds, on all devices along `axes`."""
        if not axes:
            return x
        if x.dtype == jnp.bool_:
            return self.from_device(x.astype(jnp.uint8), axes, source).astype(bool)
        # Adding -0.0 changes no float, not even the sign of a zero.
        return lax.psum(jnp.where(self.along(axes) == source, x, -jnp.zeros_like(x)), tuple(axes))

    def blocks(self, layouts: Iterable[Layout]) -> tuple[Block, ...]:
        return tuple(self.vmaps[layout.name] for layout in layouts if layout.name in self.vmaps)

    def slot(self, layout: Layout) -> Any:
        """This row's index among its device's rows."""
        block = self.vmaps.get(layout.name)
        within = unstack(lax.iota(np.int32, block.width), [block]) if block else 0
        return within + self.offsets.get(layout.name, 0)

    def index(self, layout: Layout) -> Any:
        """This row's index. A padding row is a twin of the last real row, so it behaves as well."""
        row = self._padded_index(layout)
        return jnp.minimum(row, layout.size - 1) if layout.padding else row

    def is_real(self, layouts: Iterable[Layout]) -> Any:
        """Whether this row is no padding; plain True where there is none."""
        real = True
        for layout in layouts:
            if layout.padding:
                real = (self._padded_index(layout) < layout.size) & real
        return real

    def masked(self, x: Any, layouts: Iterable[Layout], neutral: Any = 0) -> Any:
        """`x`, with `neutral` in its place on padding rows."""
        real = self.is_real(layouts)
        return x if real is True else jnp.where(real, x, lax.full_like(x, neutral))

    def reduce_block(self, kind: str, x: Any, layouts: Iterable[Layout]) -> Any:
        """psum, pmax or pmin over this device's current rows."""
        for block in self.blocks(layouts):
            x = WITHIN[kind](stack(x, [block]), 0)
        return x

    def reduce(self, kind: str, x: Any, names: Names) -> Any:
        """The same over all devices' current rows."""
        layouts = self.plan.ordered(names)
        x, axes = self.reduce_block(kind, x, layouts), mesh_axes(layouts)
        return ACROSS[kind](x, axes) if axes else x

    def _padded_index(self, layout: Layout) -> Any:
        return self.along(layout.mesh_axes) * layout.rows + self.slot(layout)


def mesh_axes(layouts: Iterable[Layout]) -> tuple[Hashable, ...]:
    return tuple(axis for layout in layouts for axis in layout.mesh_axes)
