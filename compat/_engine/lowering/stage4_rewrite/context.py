"""Where in a map's devices, loops and blocks the interpreter stands."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..stage1_plan.layouts import Block, Layout, Names, Plan
from ..stage2_analyse.analysis import Analysis
from ..stage2_analyse.annotated import CUSTOM_RULES, Trait
from .stacking import stack, unstack

#: What a named map rewrites. Custom rules matter only to a caller that may differentiate it.
IN_ANY_MAP = int(Trait.NAMES | Trait.SIDE_EFFECT | Trait.CONSTRAINT | Trait.RBG | Trait.MESH_TYPED)
UNDER_TRANSFORMS = int(IN_ANY_MAP | CUSTOM_RULES)


@dataclass(frozen=True)
class LoweringContext:
    plan: Plan
    #: Annotates the rules that are traced late.
    analysis: Analysis
    #: The traits that make an equation worth rewriting.
    rewrites: int
    #: The name whose padding rows must be kept out of a derivative. See `freezing`.
    frozen_padding: Layout | None = None
    #: Is shown the context, each equation, its operands and its results. See `debug_nans`.
    watch: Callable[..., None] | None = None
    #: Each name's vmap. A block of one row has none.
    vmaps: Mapping[Hashable, Block] = field(default_factory=dict)
    #: For each looped name, the first row of the current block among the device's rows.
    offsets: Mapping[Hashable, Any] = field(default_factory=dict)
    #: This device's index along each mesh axis. JAX 0.6 aborts if a small loop asks for it.
    coordinates: Mapping[Hashable, Any] = field(default_factory=dict)
    #: The id of the device at each place in the mesh; None where the map has no mesh of its own.
    device_ids: Any = None
    #: False for a row that is only carried along through a branch or loop.
    live: Any = True
    #: Whether rows have gone their own ways through a branch or loop, and so cannot meet.
    diverged: bool = False

    @property
    def may_be_differentiated(self) -> bool:
        return self.rewrites == UNDER_TRANSFORMS

    @property
    def is_nested(self) -> bool:
        """Whether another named map will rewrite what we emit."""
        return any(scope.is_named for scope in self.analysis.scopes[:-1])

    def only_if(self, condition: Any) -> "LoweringContext":
        return replace(self, live=condition & self.live)

    def detach(self) -> tuple[Any, Callable[[Any], "LoweringContext"]]:
        """The traced parts as a pytree, and a function that holds none and puts them back."""
        static = replace(self, offsets={}, coordinates={}, live=True)
        names, axes = list(self.offsets), list(self.coordinates)
        live = None if self.live is True else self.live

        def attach(traced: Any) -> "LoweringContext":
            offsets, coordinates, live = traced
            return replace(
                static,
                offsets=dict(zip(names, offsets)),
                coordinates=dict(zip(axes, coordinates)),
                live=True if live is None else live,
            )

        return ([*self.offsets.values()], [*self.coordinates.values()], live), attach

    def along(self, axes: Sequence[Hashable]) -> Any:
        """The index over several mesh axes, the first most significant."""
        index: Any = np.int32(0)
        for number, axis in enumerate(axes):
            own = self.coordinates[axis] if axis in self.coordinates else lax.axis_index(axis)
            index = own if number == 0 else index * lax.psum(1, axis) + own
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

    def for_each_row(self, x: Any, names: Names) -> Any:
        """`x`, with a copy of its own for each row of `names`, and so with its own cotangent."""
        blocks = self.blocks(self.plan.ordered(names))
        return unstack(stack(x, blocks), blocks) if blocks else x

    def slot(self, layout: Layout) -> Any:
        """This row's index among its device's rows."""
        block = self.vmaps.get(layout.name)
        within = unstack(lax.iota(np.int32, block.width), [block]) if block else 0
        return within + self.offsets.get(layout.name, 0)

    def index(self, layout: Layout) -> Any:
        """This row's index. A padding row is a twin of the last real row, so it behaves as well."""
        row = self.padded_index(layout)
        return jnp.minimum(row, layout.size - 1) if layout.padding else row

    def padded_index(self, layout: Layout) -> Any:
        return self.along(layout.mesh_axes) * layout.rows + self.slot(layout)

    def masked(self, x: Any, layouts: Iterable[Layout]) -> Any:
        """`x`, with zeros in its place on padding rows."""
        for layout in layouts:
            if layout.padding:
                x = jnp.where(self.padded_index(layout) < layout.size, x, jnp.zeros_like(x))
        return x
