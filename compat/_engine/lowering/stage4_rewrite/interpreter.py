"""Replays an annotated body for one row, handing each equation that needs it to its record."""

from collections.abc import Iterable, Sequence
from typing import Any

from .... import _jax
from ..jaxprs import read
from ..stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr
from .collectives import sum_of_products
from .context import LoweringContext
from .freezing import freeze_padding, guard_operands, guard_results

#: What each variable of a jaxpr holds.
Values = dict[Any, Any]


def evaluate(context: LoweringContext, body: AnnotatedJaxpr, args: Sequence[Any]) -> list[Any]:
    jaxpr = body.jaxpr.jaxpr
    args = freeze_padding(context, args, body.in_names)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*body.jaxpr.consts, *args], strict=True))
    with _jax.classic_scan():  # a late rule comes here from outside the map
        run_ops(context, body.ops, values)
    return read(values, jaxpr.outvars)


def run_ops(context: LoweringContext, ops: Iterable[AnnotatedEqn], values: Values) -> None:
    """Add the results of `ops` to `values`."""
    for op in ops:
        results = guard_results(context, op, _apply(context, op, values))
        values.update(zip(op.eqn.outvars, results))
        if context.watch:
            context.watch(context, op, read(values, op.eqn.invars), results)


def _apply(context: LoweringContext, op: AnnotatedEqn, values: Values) -> list[Any]:
    if op.products:
        return sum_of_products(context, op, values)
    operands = guard_operands(context, op, read(values, op.eqn.invars))
    if op.traits & context.rewrites or (op.inner and _must_enter(context, op)):
        return op.rule.rewrite(context, op, operands)
    return _jax.bind(op.eqn, operands)


def _must_enter(context: LoweringContext, op: AnnotatedEqn) -> bool:
    """Whether the inner jaxprs matter even if nothing in them is rewritten."""
    if context.watch:
        return not _jax.calls_jax_library(op.eqn)
    return context.frozen_padding is not None
