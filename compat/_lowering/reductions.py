"""psum, pmax and pmin over logical names."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .flow import Step, Trait
from .plan import Names
from .position import ACROSS, WITHIN, Position, mesh_axes
from .span import Span, pick
from .stacking import stack

_BY_GROUP = {"psum": jax.ops.segment_sum, "pmax": jax.ops.segment_max, "pmin": jax.ops.segment_min}


def reduce_names(at: Position, kind: str, x: Any, varies: Names, names: Sequence[Hashable]) -> Any:
    """Reduce over our own names: within the block first, then across devices."""
    layouts = at.plan.own(name for name in names if name in varies)
    if kind == "psum":  # padding rows are twins of a real one, so they move no maximum
        x = at.masked(x, layouts)
    x = at.reduce(kind, x, varies.intersection(names))
    return _times_copies(at, x, varies, names) if kind == "psum" else x


def reduce_any(at: Position, kind: str, x: Any, varies: Names, axes: Any, groups: Any) -> Any:
    """Reduce over a mix of positional dimensions, our names, and names bound further out."""
    own = [axis for axis in axes if axis in at.plan.layouts]
    positional = tuple(axis for axis in axes if isinstance(axis, int) and axis not in own)
    foreign = tuple(axis for axis in axes if axis not in own and axis not in positional)
    if positional:
        x = WITHIN[kind](x, positional)

    def reduce(at: Position, kind: str, x: Any) -> Any:
        if groups:
            return reduce_groups(Span(at, axes), kind, x, groups)
        return reduce_names(at, kind, x, varies, own)

    if kind != "psum" and at.rewrites & Trait.CUSTOM_JVP and jnp.issubdtype(x.dtype, jnp.floating):
        x = _differentiable_extreme(at, reduce, kind, x)
    else:
        x = reduce(at, kind, x)
    return ACROSS[kind](x, foreign) if foreign and not groups else x


def _differentiable_extreme(at: Position, reduce: Callable[..., Any], kind: str, x: Any) -> Any:
    """A maximum across devices has no gradient in JAX. Give it that of `jnp.max`, as vmap does."""
    place, resume = at.detach()
    extreme = jax.custom_jvp(lambda place, x: reduce(resume(place), kind, x))

    @extreme.defjvp
    def rule(primals: Any, tangents: Any) -> tuple[Any, Any]:
        place, x = primals
        here, best = resume(place), extreme(place, x)
        ties = reduce(here, "psum", (x == best).astype(x.dtype))
        return best, reduce(here, "psum", jnp.where(x == best, tangents[1], 0)) / ties

    return extreme(place, x)


def reduce_groups(span: Span, kind: str, x: Any, groups: Sequence[Sequence[int]]) -> Any:
    if span.is_exact and len(set(map(len, groups))) == 1:
        return ACROSS[kind](x, span.mesh_axes, axis_index_groups=groups)
    if kind == "psum":
        x = span.position.masked(x, span.layouts)
    group = group_table(span.size, groups)[0]
    totals = _BY_GROUP[kind](span.stack(x), span.mine(group[span.row_at]), len(groups))
    if span.mesh_axes:
        totals = ACROSS[kind](totals, span.mesh_axes)
    return pick(totals, pick(group, span.index))


def group_table(size: int, groups: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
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
    at: Position, product: Step, operands: Sequence[Any], names: Sequence[Any], order: Any
) -> Any:
    """The sum over names of a matrix product, transposed into `order` if that is given."""
    left, right = product.inputs
    shared = at.plan.own(name for name in names if name in left and name in right)

    def prepare(x: Any, varies: Names, other: Names) -> Any:
        alone = [name for name in names if name in varies and name not in other]
        x = at.masked(x, at.plan.own(name for name in names if name in varies))
        return stack(at.reduce_block("psum", x, at.plan.own(alone)), at.blocks(shared))

    params = product.eqn.params
    contracted, batched = (
        [[dim + 1 for dim in dims] for dims in pair] for pair in params["dimension_numbers"]
    )
    total = lax.dot_general(
        prepare(operands[0], left, right),
        prepare(operands[1], right, left),
        (([0, *contracted[0]], [0, *contracted[1]]), (batched[0], batched[1])),
        precision=params["precision"],
        preferred_element_type=params["preferred_element_type"],
    )
    total = lax.transpose(total, order) if order else total
    if axes := mesh_axes(at.plan.own(name for name in names if name in left | right)):
        total = lax.psum(total, axes)
    return _times_copies(at, total, left | right, names)


def _times_copies(at: Position, x: Any, varies: Names, names: Sequence[Hashable]) -> Any:
    """Finish a sum over the names that `x` does not vary over."""
    copies = math.prod(layout.size for layout in at.plan.own(names) if layout.name not in varies)
    return x if copies == 1 else x * np.asarray(copies).astype(x.dtype)
