"""`jax.debug.print` and `jax.debug.callback`, once for each real row."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .flow import Step, union
from .position import Position
from .stacking import stack


def debug_callback(at: Position, step: Step, operands: Sequence[Any]) -> list[Any]:
    names = union(step.inputs)
    for layout in at.plan.logical:
        if not at.plan.clash(names | {layout.name}):
            names |= {layout.name}
    layouts = at.plan.ordered(names)
    wanted = at.is_real(layouts) & at.live & (at.along(at.plan.free_axes(names)) == 0)
    eqn = step.eqn

    def each_row(wanted: Any, *columns: Any) -> None:
        for row in np.flatnonzero(wanted):
            eqn.primitive.impl(*(column[row] for column in columns), **eqn.params)

    # One call for the block: vmap would put a call for each row into the program.
    columns = [stack(x, at.blocks(layouts)) for x in (wanted, *operands)]
    asked_order = eqn.params.get("ordered") or "Ordered" in str(eqn.params.get("effect"))
    jax.debug.callback(each_row, *columns, ordered=asked_order and not at.plan.mesh_shape)
    return []
