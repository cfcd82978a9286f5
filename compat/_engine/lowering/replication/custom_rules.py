"""Calls with derivative rules, which JAX traces only when it differentiates from outside.

Each is wrapped in a new call, whose rule traces the original as the body was, and replays it.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero

from ..jaxprs import is_inexact
from ..stage1_plan.layouts import Names
from ..stage2_analyse.annotated import AnnotatedEqn
from ..stage2_analyse.derivatives import annotate_jvp, annotate_vjp, float_result_names, with_float0
from ..stage4_rewrite.custom_rules import moved_tangents
from .rewriting import Replay


def custom_jvp(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    later, count = replay.afresh(), len(op.out_names)

    @jax.custom_jvp
    def wrapped(args: list[Any]) -> list[Any]:
        return later.afresh().evaluate(op.inner[0], args)

    def rule(primals: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
        here, moved = later.afresh(), moved_tangents(tangents[0])
        jvp = annotate_jvp(here.analysis, op, list(moved))
        out_names = [*op.out_names, *float_result_names(op)]
        results = here.evaluate(jvp, [*primals[0], *moved.values()], out_names)
        return results[:count], with_float0(results[:count], results[count:])

    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped(operands)


def custom_vjp(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """The rule gets all of a replicated result's cotangent. What it returns for a replicated
    operand is summed over the axes where it varies."""
    later, count = replay.afresh(), len(op.out_names)

    @jax.custom_vjp
    def wrapped(args: list[Any]) -> list[Any]:
        return later.afresh().evaluate(op.inner[0], args)

    def forward(primals: list[Any]) -> Any:
        here = later.afresh()
        vjp = annotate_vjp(here.analysis, op, [i for i, p in enumerate(primals) if p.perturbed])
        results = here.evaluate(vjp.forward, [primal.value for primal in primals])
        return here.widen(results[:count], op.out_names), (vjp, results[count:])

    def backward(saved: Any, cotangents: list[Any]) -> Any:
        here, (vjp, residuals) = later.afresh(), saved
        # It is the forward rule that says which results are replicated. It may know of more.
        by_rule = vjp.forward.out_names
        floats = [i for i, var in enumerate(op.eqn.outvars) if is_inexact(var.aval)]
        totals = [_whole(here, cotangents[i], by_rule[i], op.out_names[i]) for i in floats]
        in_names = [*by_rule[count:], *(by_rule[i] for i in floats)]
        rule = here.analysis.annotate(vjp.backward.jaxpr, in_names)
        results = here.evaluate(rule, [*residuals, *totals])
        passed_on: list[Any] = [None] * len(op.in_names)
        for i, cotangent, varies in zip(vjp.moved, results, rule.out_names):
            passed_on[i] = _for_operand(here, cotangent, varies, op.in_names[i])
        return (passed_on,)

    wrapped.defvjp(forward, backward, symbolic_zeros=True)
    return wrapped(operands)


def _whole(replay: Replay, cotangent: Any, varies: Names, in_type: Names) -> Any:
    if isinstance(cotangent, SymbolicZero):
        return jnp.zeros(cotangent.shape, cotangent.dtype)
    plan = replay.analysis.plan
    in_parts = replay.in_order(in_type - varies) if replay.is_typed else plan.free_axes(varies)
    return lax.psum(cotangent, in_parts) if in_parts else cotangent


def _for_operand(replay: Replay, cotangent: Any, varies: Names, operand: Names) -> Any:
    if replay.is_typed:
        summed = replay.in_order(varies - operand)
        return replay.widen([lax.psum(cotangent, summed) if summed else cotangent], [operand])[0]
    # The devices' parts are summed later, so each copy of a whole cotangent passes on its share.
    plan = replay.analysis.plan
    copies = plan.count(plan.free_axes(varies | operand))
    return cotangent if copies == 1 else cotangent / copies
