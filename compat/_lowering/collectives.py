"""The interpreter's rule for each primitive that names an axis."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from . import exchanges
from .flow import Step, axes_of
from .jaxprs import read, struct
from .keys import via_key_data
from .plan import MeshAxis
from .position import Position
from .primitives import Kind, transfer
from .reductions import reduce_any, reduce_names, sum_product
from .span import Span

_EXCHANGES = {
    "all_gather": exchanges.all_gather,
    "all_to_all": exchanges.all_to_all,
    "pbroadcast": exchanges.pbroadcast,
    "ppermute": exchanges.ppermute,
    "reduce_scatter": exchanges.reduce_scatter,
}
KINDS = {*_EXCHANGES, "axis_index", "compat_transfer", "pmax", "pmin", "psum"}


def rewrite(at: Position, step: Step, operands: Sequence[Any]) -> list[Any]:
    for layout in at.plan.ordered(step.crosses):
        if layout.steps > 1:
            raise RuntimeError(
                f"`{step.kind}` needs all of {layout.name!r} at once, but that axis runs as a "
                f"serial loop of {layout.steps} steps. Take the loop out of its axis_resources "
                "(or drop chunk_size), or do the collective outside the map."
            )
    if step.kind == "axis_index":
        return [jnp.asarray(Span(at, axes_of(step.eqn)).index, jnp.int32)]
    if step.kind == "compat_transfer":
        return [_transfer(at, step, *operands)]
    return [_collective(at, step, jnp.asarray(x), n) for x, n in zip(operands, step.inputs)]


def contract(at: Position, step: Step, values: dict[Any, Any]) -> list[Any] | None:
    """Sum matrix products over a block without building each row's, if `step` does that."""
    products = {i: p for i, p in (step.products or {}).items() if _contracts(at, step, p.step)}
    if not products:
        return None
    results = []
    for i, x in enumerate(read(values, step.eqn.invars)[: len(step.outputs)]):
        if i not in products:
            results.append(_collective(at, step, jnp.asarray(x), step.inputs[i]))
            continue
        product, transpose = products[i]
        factors = read(values, product.eqn.invars)
        order = transpose.eqn.params["permutation"] if transpose else None
        results.append(sum_product(at, product, factors, axes_of(step.eqn), order))
    return results


def _contracts(at: Position, step: Step, product: Step) -> bool:
    is_sum = step.kind == "psum" or step.eqn.params.get("kind") is Kind.SUM
    if not is_sum or step.eqn.params.get("axis_index_groups"):
        return False
    layouts = at.plan.own(axes_of(step.eqn))
    # Summing an operand first must not round or overflow sooner than summing the product.
    dtypes = {struct(atom.aval).dtype for atom in (*product.eqn.invars, *product.eqn.outvars)}
    return (
        len(layouts) == len(axes_of(step.eqn))
        and all(layout.steps == 1 for layout in layouts)
        and any(layout.name in product.outputs[0] for layout in layouts if layout.rows > 1)
        and len(dtypes) == 1
    )


def _collective(at: Position, step: Step, x: Any, varies: Any) -> Any:
    axes, params = axes_of(step.eqn), step.eqn.params
    if exchange := _EXCHANGES.get(step.kind):
        return via_key_data(lambda data: exchange(Span(at, axes), data, varies, params), x)
    return reduce_any(at, step.kind, x, varies, axes, params["axis_index_groups"])


def _transfer(at: Position, step: Step, x: Any, *witness: Any) -> Any:
    kind, axes = step.eqn.params["kind"], axes_of(step.eqn)
    if step.crosses:
        summed = [axis for axis in axes if axis in step.crosses]
        x = reduce_names(at, "psum", jnp.asarray(x), step.inputs[0], summed)
    remaining = [axis for axis in axes if axis not in at.plan.layouts]
    if kind is Kind.CLAIM and any(scope.is_named for scope in at.scopes[:-1]):
        remaining = [axis for axis in axes if isinstance(axis, MeshAxis)]
    return transfer(x, kind, remaining, *witness)
