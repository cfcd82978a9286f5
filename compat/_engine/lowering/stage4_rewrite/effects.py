"""Side effects happen once for each real row that reaches them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .... import _jax
from ..stage1_plan.layouts import Names
from ..stage2_analyse.annotated import AnnotatedEqn
from ..stage2_analyse.variation import rows_that_run
from .context import LoweringContext
from .stacking import stack, unstack

RowFunction = Callable[[LoweringContext, list[Any]], list[Any]]


def debug_callback(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    names, eqn = rows_that_run(context.analysis, op), op.eqn

    def each_row(wanted: Any, *columns: Any) -> None:
        for row in np.flatnonzero(wanted):
            eqn.primitive.impl(*(column[row] for column in columns), **eqn.params)

    # One call for the block: vmap would put a call for each row into the program.
    blocks = context.blocks(context.plan.ordered(names))
    columns = [stack(x, blocks) for x in (_is_wanted(context, names), *operands)]
    on_one_device = not context.plan.mesh_shape
    jax.debug.callback(each_row, *columns, ordered=on_one_device and _jax.is_ordered_callback(eqn))
    return []


def io_callback(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """One of the devices that hold a row asks the host, and tells the others."""
    names = rows_that_run(context.analysis, op)
    results = only_for_live_rows(replace(context, live=_is_wanted(context, names)), op, operands)
    return [context.from_device(x, context.plan.free_axes(names)) for x in results]


def tap(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Other maps showed a tap the whole block, as vmap does. pmap had one row on a device."""
    if context.analysis.scopes[-1].kind == "pmap" and context.vmaps:
        context = context.only_if(jnp.bool_(True))  # which makes the rows go one by one
    return only_for_live_rows(context, op, operands)


def device_id(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if context.device_ids is None:
        return _jax.bind(op.eqn, operands)
    place = context.along(tuple(context.plan.mesh_shape))
    return [jnp.asarray(context.device_ids.ravel(), jnp.int32)[place]]


def only_for_live_rows(
    context: LoweringContext, op: AnnotatedEqn, operands: list[Any]
) -> list[Any]:
    """Apply an equation for the rows that are not just carried along. Those get zeros."""
    if context.live is True:
        return _jax.bind(op.eqn, operands)

    def row(here: LoweringContext, operands: list[Any]) -> list[Any]:
        return run_if(here.live, lambda: _jax.bind(op.eqn, operands), zero_results(op))

    return row_by_row(context, rows_that_run(context.analysis, op), row, operands, op.in_names)


def run_if(condition: Any, function: Callable[[], list[Any]], otherwise: list[Any]) -> list[Any]:
    """A loop of one trip or none. vmap refuses even an unbatched cond that holds an io_callback."""
    start = condition, otherwise
    return lax.while_loop(lambda state: state[0], lambda _: (False, function()), start)[1]


def zero_results(op: AnnotatedEqn) -> list[Any]:
    avals: list[Any] = [var.aval for var in op.eqn.outvars]
    return [jnp.zeros(aval.shape, aval.dtype) for aval in avals]


def row_by_row(
    context: LoweringContext,
    names: Names,
    function: RowFunction,
    operands: list[Any],
    operand_names: Sequence[Names],
) -> list[Any]:
    """Apply `function` in a loop over the current block of `names`, where vmap would not do."""
    layouts = [layout for layout in context.plan.ordered(names) if layout.name in context.vmaps]
    if not layouts:
        return function(context, operands)
    blocks = context.blocks(layouts)
    other_vmaps = {name: block for name, block in context.vmaps.items() if name not in names}

    def row(values: Any) -> list[Any]:
        own, slots, live = values
        offsets = {**context.offsets, **{lay.name: slot for lay, slot in zip(layouts, slots)}}
        live = True if live is None else live
        here = replace(context, vmaps=other_vmaps, offsets=offsets, live=live)
        return function(here, [own.get(i, x) for i, x in enumerate(operands)])

    own = {i: x for i, x in enumerate(operands) if operand_names[i] & names}
    live = None if context.live is True else context.live
    values = own, [context.slot(layout) for layout in layouts], live
    results = lax.map(row, jax.tree.map(lambda x: stack(x, blocks), values))
    return [unstack(x, blocks) for x in results]


def _is_wanted(context: LoweringContext, names: Names) -> Any:
    """Whether this row is live, is no padding, and is the first of its copies.

    It asks for each index even where there is no padding, so that an enclosing map sees it vary.
    """
    wanted = context.live & (context.along(context.plan.free_axes(names)) == 0)
    for layout in context.plan.ordered(names):
        wanted &= context.padded_index(layout) < layout.size
    return jnp.asarray(wanted)
