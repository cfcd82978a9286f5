"""psum, pmax and pmin over logical names."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..stage1_plan.layouts import Layout, Names, mesh_axes, union
from ..stage2_analyse.annotated import Product
from .context import LoweringContext
from .participants import Participants, pick
from .stacking import stack

Groups = Sequence[Sequence[int]]

_ACROSS: dict[str, Callable[..., Any]] = {"psum": lax.psum, "pmax": lax.pmax, "pmin": lax.pmin}
_WITHIN: dict[str, Callable[..., Any]] = {
    "psum": lambda x, dims: jnp.sum(x, dims, x.dtype),
    "pmax": jnp.max,
    "pmin": jnp.min,
}
_BY_GROUP = {"psum": jax.ops.segment_sum, "pmax": jax.ops.segment_max, "pmin": jax.ops.segment_min}


def reduce_any(
    context: LoweringContext, kind: str, x: Any, varies: Names, axes: Any, groups: Groups | None
) -> Any:
    """Reduce over a mix of positional dimensions, our names, and names bound further out."""
    own = [axis for axis in axes if axis in context.plan.layouts]
    positional = tuple(axis for axis in axes if isinstance(axis, int) and axis not in own)
    foreign = tuple(axis for axis in axes if axis not in own and axis not in positional)
    if positional:
        x = _WITHIN[kind](x, positional)
    if groups:
        own, foreign = axes, ()

    def reduce(here: LoweringContext, kind: str, x: Any) -> Any:
        if groups:
            return reduce_groups(Participants(here, own), kind, x, groups)
        return reduce_names(here, kind, x, varies, own)

    is_extreme = kind != "psum" and _is_float(x) and bool(groups or varies.intersection(own))
    if is_extreme and context.may_be_differentiated:
        x = _differentiable_extreme(context, reduce, kind, x)
    else:
        x = reduce(context, kind, x)
    return _ACROSS[kind](x, foreign) if foreign else x


def reduce_names(
    context: LoweringContext, kind: str, x: Any, varies: Names, names: Sequence[Hashable]
) -> Any:
    """Reduce over our own names."""
    reduced = varies.intersection(names)
    if kind != "psum":  # padding rows are twins of a real one, so they move no extreme
        return reduce_rows(context, kind, x, reduced)
    total = reduce_rows(context, kind, context.masked(x, context.plan.ordered(reduced)), reduced)
    return _times_copies(context, total, varies, names)


def reduce_rows(context: LoweringContext, kind: str, x: Any, names: Names) -> Any:
    """Reduce over all devices' current rows: within the block first, then across devices."""
    layouts = context.plan.ordered(names)
    return _across_devices(kind, reduce_block(context, kind, x, layouts), mesh_axes(layouts))


def reduce_block(context: LoweringContext, kind: str, x: Any, layouts: Iterable[Layout]) -> Any:
    """Reduce over this device's current rows."""
    for block in context.blocks(layouts):
        x = _WITHIN[kind](stack(x, [block]), 0)
    return x


def _across_devices(
    kind: str, x: Any, axes: tuple[Hashable, ...], groups: Groups | None = None
) -> Any:
    if not axes:
        return x
    if kind == "psum" or not _is_float(x):
        return _ACROSS[kind](x, axes, axis_index_groups=groups)
    # XLA's all-reduce drops a NaN, so a flag travels beside the value in the same one.
    flag = jnp.isnan(x).astype(x.dtype)
    pair = jnp.stack([x, flag if kind == "pmax" else -flag])
    extreme, any_nan = _ACROSS[kind](pair, axes, axis_index_groups=groups)
    return lax.select(any_nan != 0, lax.full_like(extreme, np.nan), extreme)


def _differentiable_extreme(
    context: LoweringContext, reduce: Callable[..., Any], kind: str, x: Any
) -> Any:
    """A maximum across devices has no gradient in JAX. Give it that of `jnp.max`, as vmap does."""
    place, resume = context.detach()
    extreme = jax.custom_jvp(lambda place, x: reduce(resume(place), kind, x))

    @extreme.defjvp
    def rule(primals: Any, tangents: Any) -> tuple[Any, Any]:
        place, x = primals
        here, best = resume(place), extreme(place, x)
        is_best = (x == best).astype(x.dtype)
        return best, reduce(here, "psum", tangents[1] * is_best) / reduce(here, "psum", is_best)

    return extreme(place, x)


def reduce_groups(rows: Participants, kind: str, x: Any, groups: Groups) -> Any:
    if rows.is_exact and len(set(map(len, groups))) == 1:
        return _across_devices(kind, x, rows.mesh_axes, groups)
    if kind == "psum":
        x = rows.context.masked(x, rows.layouts)
    group = group_table(rows.size, groups)[0]
    totals = _BY_GROUP[kind](rows.stack(x), rows.mine(group[rows.row_at]), len(groups))
    return pick(_across_devices(kind, totals, rows.mesh_axes), pick(group, rows.index))


def group_table(size: int, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its group and its place in that group."""
    if sorted(row for members in groups for row in members) != list(range(size)):
        raise ValueError(
            f"axis_index_groups must hold each index from 0 to {size - 1} once, but got {groups}."
        )
    group, place = np.empty((2, size), np.int32)
    for number, members in enumerate(groups):
        group[list(members)], place[list(members)] = number, np.arange(len(members))
    return group, place


def sum_product(
    context: LoweringContext, product: Product, factors: Sequence[Any], names: Sequence[Hashable]
) -> Any:
    """The sum over names of a matrix product, whose block becomes a contracted dimension."""
    plan, params = context.plan, product.op.eqn.params
    contracted = plan.ordered(product.contracted)
    left, right = (
        stack(context.masked(x, contracted), context.blocks(contracted)) for x in factors
    )
    (left_sum, right_sum), (left_batch, right_batch) = (
        [[dim + 1 for dim in dims] for dims in pair] for pair in params["dimension_numbers"]
    )
    total = lax.dot_general(
        left,
        right,
        (([0, *left_sum], [0, *right_sum]), (left_batch, right_batch)),
        precision=params["precision"],
        preferred_element_type=params["preferred_element_type"],
    )
    if product.transpose:
        total = lax.transpose(total, product.transpose.eqn.params["permutation"])
    varies = union(product.op.in_names).intersection(names)
    one_sided = plan.ordered(varies - product.contracted)
    total = reduce_block(context, "psum", context.masked(total, one_sided), one_sided)
    total = _across_devices("psum", total, mesh_axes(plan.ordered(varies)))
    return _times_copies(context, total, varies, names)


def _times_copies(
    context: LoweringContext, x: Any, varies: Names, names: Sequence[Hashable]
) -> Any:
    """Finish a sum over the names that `x` does not vary over."""
    copies = math.prod(lay.size for lay in context.plan.own(names) if lay.name not in varies)
    return x if copies == 1 else x * np.asarray(copies).astype(x.dtype)


def _is_float(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)
