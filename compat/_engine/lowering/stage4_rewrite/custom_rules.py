"""Rewrites for the calls that carry rules of their own.

Under a derivative from outside the map, custom_jvp and custom_vjp rules are traced late, and still
speak the logical names. So each call is wrapped in a new one, whose rule traces the original and
hands that to the interpreter.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero

from .... import _jax
from ...._errors import UnsupportedPrimitiveError
from ..jaxprs import is_inexact
from ..stage1_plan.layouts import Names, mesh_axes
from ..stage2_analyse.annotated import AnnotatedEqn, Trait
from ..stage2_analyse.derivatives import annotate_jvp, annotate_vjp, look_ahead, with_float0
from .context import IN_ANY_MAP, LoweringContext
from .interpreter import evaluate


def custom_jvp(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if not context.may_be_differentiated:
        return _without_rule(context, op, operands)
    # A rule outlives this trace, so the traced parts of the context reach it as operands.
    (place, resume), count = context.detach(), len(op.out_names)

    @jax.custom_jvp
    def wrapped(place: Any, args: list[Any]) -> list[Any]:
        return evaluate(resume(place), op.inner[0], args)

    def rule(primals: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
        place, args = primals
        here, moved = resume(place), moved_tangents(tangents[1])
        jvp = annotate_jvp(here.analysis, op, list(moved))
        results = evaluate(here, jvp, [*args, *moved.values()])
        return results[:count], with_float0(results[:count], results[count:])

    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped(place, operands)


def moved_tangents(tangents: Sequence[Any]) -> dict[int, Any]:
    """Those that are not known to be zero, by position."""
    return {i: t for i, t in enumerate(tangents) if not isinstance(t, SymbolicZero)}


def custom_vjp(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """As under vmap, the rule gets a shared result's whole cotangent, and each row's own.

    For pmap, the analysis has said that the rows share none of its operands and results.
    """
    if not context.may_be_differentiated:
        return _without_rule(context, op, operands)
    (place, resume), count = context.detach(), len(op.out_names)

    def per_row(here: LoweringContext, results: Sequence[Any]) -> list[Any]:
        return list(map(partial(_own_copy, here), results, op.out_names))

    @jax.custom_vjp
    def wrapped(place: Any, args: list[Any]) -> list[Any]:
        return per_row(resume(place), evaluate(resume(place), op.inner[0], args))

    def forward(place: Any, primals: list[Any]) -> Any:
        place = jax.tree.map(lambda primal: primal.value, place)
        here = resume(place)
        vjp = annotate_vjp(here.analysis, op, [i for i, p in enumerate(primals) if p.perturbed])
        results = evaluate(here, vjp.forward, [primal.value for primal in primals])
        return per_row(here, results[:count]), (vjp, place, results[count:])

    def backward(saved: Any, cotangents: list[Any]) -> Any:
        vjp, place, residuals = saved
        here = resume(place)
        totals = [
            _total(here, op, cotangent, varies)
            for cotangent, varies, var in zip(cotangents, op.out_names, op.eqn.outvars)
            if is_inexact(var.aval)
        ]
        results = evaluate(here, vjp.backward, [*residuals, *totals])
        shares: list[Any] = [None] * len(op.in_names)
        for i, cotangent, varies in zip(vjp.moved, results, vjp.backward.out_names):
            shares[i] = _share(here, cotangent, varies | op.in_names[i])
        return None, shares

    wrapped.defvjp(forward, backward, symbolic_zeros=True)
    return wrapped(place, list(map(partial(_own_copy, context), operands, op.in_names)))


def _own_copy(context: LoweringContext, x: Any, names: Names) -> Any:
    """`x`, with a cotangent of its own for each row of `names`."""
    axes = mesh_axes(lay for lay in context.plan.ordered(names) if lay.rules_see_one_row)
    if axes and context.is_nested:  # so that the enclosing map, too, finds that it varies
        x = lax.select(context.along(axes) < 0, x, x)
    return context.for_each_row(x, names)


def _total(context: LoweringContext, op: AnnotatedEqn, cotangent: Any, varies: Names) -> Any:
    """Each copy of a shared value holds part of its cotangent; a rule must see it whole."""
    if isinstance(cotangent, SymbolicZero):
        return jnp.zeros(cotangent.shape, cotangent.dtype)
    axes = context.plan.free_axes(varies)
    # The plan for derivatives rules both out, as far as it could see.
    if not varies.issuperset(context.offsets) or (axes and context.is_nested):
        raise UnsupportedPrimitiveError(
            f"The rule of {op.where} needs the whole gradient of an unmapped value, but the "
            "mapped axis runs in a serial loop, or on the mesh axes of a nested map. Apply the "
            "function outside the map."
        )
    return lax.psum(cotangent, axes) if axes else cotangent


def _share(context: LoweringContext, cotangent: Any, varies: Names) -> Any:
    """Each device and loop step that has a copy of a shared cotangent passes on an equal part."""
    plan = context.plan
    steps = math.prod(plan.layouts[name].steps for name in context.offsets if name not in varies)
    copies = plan.count(plan.free_axes(varies)) * steps
    cotangent = context.masked(context.for_each_row(cotangent, varies), plan.ordered(varies))
    return cotangent if copies == 1 else cotangent * (1 / copies)


def custom_root(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Where it is a primitive, it can be vmapped with more in it than a custom_jvp can."""
    if context.may_be_differentiated:
        traits = op.traits | look_ahead(context.analysis, [op]).traits
        if not traits & (IN_ANY_MAP | Trait.COMMUNICATES | Trait.CUSTOM_VJP):
            return _jax.bind(op.eqn, operands)
    return custom_jvp(context, op, operands)


def custom_vmap(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Its rule knows nothing of our parts, but by contract it equals the vmap of its body."""
    if op.traits & (Trait.NAMES | Trait.SIDE_EFFECT):
        return _without_rule(context, op, operands)
    return _jax.bind(op.eqn, operands)


def _without_rule(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if not context.rewrites & Trait.NAMES:  # only lifting constants: the rule must survive
        return _jax.bind(op.eqn, operands)
    return evaluate(context, op.inner[0], operands)
