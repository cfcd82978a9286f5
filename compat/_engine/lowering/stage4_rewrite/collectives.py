"""Rewrites for the primitives that name an axis, and the checks that come before each."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp

from .... import _jax
from ...._errors import UnsupportedPrimitiveError
from .. import transfer as transfers
from ..jaxprs import read
from ..stage1_plan.layouts import MeshAxis
from ..stage2_analyse.annotated import AnnotatedEqn, Trait
from ..stage2_analyse.tracing import unbound_axis
from .context import LoweringContext
from .participants import Participants
from .reductions import reduce_any, reduce_names, sum_product

Rewrite = Callable[[LoweringContext, AnnotatedEqn, list[Any]], list[Any]]


def collective(rewrite: Rewrite) -> Rewrite:
    """Have a rewrite see only the equations that use one of our names, and can run here."""

    @functools.wraps(rewrite)
    def checked(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
        _require_runnable(context, op)
        if not any(axis in context.plan.layouts for axis in op.axes):
            return _jax.bind(op.eqn, operands)
        return rewrite(context, op, operands)

    return checked


def _require_runnable(context: LoweringContext, op: AnnotatedEqn) -> None:
    plan = context.plan
    for axis in op.axes:
        is_foreign = axis not in plan.layouts and not isinstance(axis, int)
        # Inside our shard_map, a mesh axis would answer to it.
        if is_foreign and (axis in plan.mesh_shape or axis not in _jax.axis_names_in_scope()):
            raise unbound_axis(axis, context.analysis.scopes)
    for layout in plan.ordered(op.crosses):
        if layout.steps > 1:
            raise RuntimeError(
                f"`{op.name}` needs all of {layout.name!r} at once, but that axis runs as a "
                f"serial loop of {layout.steps} steps. Take the loop out of its axis_resources "
                "(or drop chunk_size), or do the collective outside the map."
            )
    if context.diverged and op.traits & Trait.COMMUNICATES:
        raise UnsupportedPrimitiveError(
            f"{op.where} appears only in a high derivative of a custom rule, inside a branch or "
            "loop whose predicate varies over a mapped axis. Move the function out of that "
            "branch or loop."
        )


@collective
def axis_index(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    return [jnp.asarray(Participants(context, op.axes).index, jnp.int32)]


@collective
def reduction(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    groups = op.eqn.params["axis_index_groups"]
    return [
        reduce_any(context, op.name, jnp.asarray(x), varies, op.axes, groups)
        for x, varies in zip(operands, op.in_names)
    ]


def sum_of_products(
    context: LoweringContext, op: AnnotatedEqn, values: Mapping[Any, Any]
) -> list[Any]:
    """A sum over names that has `products`. It reads their factors, and leaves them unused."""
    _require_runnable(context, op)
    results = []
    for i, x in enumerate(read(values, op.eqn.invars)):
        product = (op.products or {}).get(i)
        if product and context.blocks(context.plan.ordered(product.contracted)):
            factors = read(values, product.op.eqn.invars)
            results.append(sum_product(context, product, factors, op.axes))
        else:
            results.append(reduce_names(context, "psum", jnp.asarray(x), op.in_names[i], op.axes))
    return results


def transfer(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Do the part over our names, and leave the rest to the maps around."""
    _require_runnable(context, op)
    (x, *witness), kind = operands, op.eqn.params["kind"]
    if op.crosses:
        summed = [axis for axis in op.axes if axis in op.crosses]
        x = reduce_names(context, "psum", jnp.asarray(x), op.in_names[0], summed)
    remaining = [axis for axis in op.axes if axis not in context.plan.layouts]
    if kind is transfers.Transfer.CLAIM and context.is_nested:
        remaining = [axis for axis in op.axes if isinstance(axis, MeshAxis)]
    return [transfers.transfer(x, kind, remaining, *witness)]
