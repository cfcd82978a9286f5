"""Replays an annotated body for one row, handing each equation that needs it to its record."""

from collections.abc import Iterable, Sequence
from typing import Any

from ... import _seam
from ..jaxprs import read
from ..stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr
from .collectives import sum_of_products
from .context import LoweringContext

#: What each variable of a jaxpr holds.
Values = dict[Any, Any]


def evaluate(context: LoweringContext, body: AnnotatedJaxpr, args: Sequence[Any]) -> list[Any]:
    jaxpr = body.jaxpr.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*body.jaxpr.consts, *args], strict=True))
    with _seam.classic_scan():  # a late rule comes here from outside the map
        run_ops(context, body.ops, values)
    return read(values, jaxpr.outvars)


def run_ops(context: LoweringContext, ops: Iterable[AnnotatedEqn], values: Values) -> None:
    """Add the results of `ops` to `values`."""
    for op in ops:
        results = _apply(context, op, values)
        values.update(zip(op.eqn.outvars, results))
        if context.watch:
            context.watch(context, op, read(values, op.eqn.invars), results)


def _apply(context: LoweringContext, op: AnnotatedEqn, values: Values) -> list[Any]:
    if op.products:
        return sum_of_products(context, op, values)
    operands = read(values, op.eqn.invars)
    has_lines_to_watch = context.watch and op.inner and not _seam.calls_jax_library(op.eqn)
    if op.traits & context.rewrites or has_lines_to_watch:
        return op.rule.rewrite(context, op, operands)
    return _seam.bind(op.eqn, operands)
