"""Rewrites for the equations that hold jaxprs.

Where rows disagree on a branch or on a loop's length, there are three ways to go:

- If something inside communicates, all rows go everywhere together, as under vmap.
- Otherwise, if it has a side effect, they go one by one.
- Otherwise each block is left to vmap, and the devices go their own ways.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Sharding

from .... import _jax
from ...._errors import UnsupportedPrimitiveError
from ..jaxprs import bind_retraced, does_more_than_print, inner_jaxprs, replay
from ..stage1_plan.layouts import Names
from ..stage2_analyse.annotated import AnnotatedEqn, Trait
from ..stage2_analyse.derivatives import is_sealed, look_ahead
from ..stage2_analyse.variation import split_scan, split_while
from .context import LoweringContext
from .effects import RowFunction, row_by_row, run_if, zero_results
from .freezing import frozen_unless
from .interpreter import evaluate
from .reductions import reduce_rows


def call(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Inline a call. Its shardings mean nothing on one device's part of a value."""
    if context.rewrites & Trait.CONSTRAINT:
        return evaluate(context, op.inner[0], operands)

    def constrained(values: list[Any], parameter: str) -> list[Any]:
        shardings = op.eqn.params.get(parameter, [None] * len(values))
        return [
            _jax.native_constraint(x, sharding) if isinstance(sharding, Sharding) else x
            for x, sharding in zip(values, shardings)
        ]

    results = evaluate(context, op.inner[0], constrained(operands, "in_shardings"))
    return constrained(results, "out_shardings")


def remat(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    params = _jax.params_of(op.eqn)
    prevent_cse = params.get("prevent_cse", True)
    rebuilt = jax.checkpoint(
        lambda *args: evaluate(context, op.inner[0], args),
        prevent_cse=any(prevent_cse) if isinstance(prevent_cse, tuple) else prevent_cse,
        policy=params["policy"],
    )
    if not params.get("differentiated"):
        return rebuilt(*operands)

    # A recomputation must stay marked as one, or the compiler merges it with the first pass.
    def marked(eqn: Any, args: list[Any]) -> list[Any]:
        changes = {"differentiated": True} if eqn.primitive is op.eqn.primitive else {}
        return _jax.bind(eqn, args, **changes)

    return replay(jax.make_jaxpr(rebuilt)(*operands), operands, marked)


def scan(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    def rebuilt(*operands: Any) -> list[Any]:
        consts, start, xs = split_scan(op.eqn, operands)

        def body(carry: list[Any], x: list[Any]) -> tuple[list[Any], list[Any]]:
            results = evaluate(context, op.inner[0], [*consts, *carry, *x])
            return results[: len(carry)], results[len(carry) :]

        options = {name: op.eqn.params[name] for name in ("length", "reverse", "unroll")}
        carry, ys = lax.scan(body, start, xs, **options)
        return [*carry, *ys]

    is_tangent = _jax.scan_tangents(op.eqn)
    if not any(is_tangent):
        return rebuilt(*operands)

    # In a late rule, the operands that are tangents must stay marked, or it cannot be transposed.
    traced = jax.make_jaxpr(rebuilt)(*operands)
    tangents = {id(var) for var in compress(traced.jaxpr.invars, is_tangent)}

    def marked(eqn: Any, args: list[Any]) -> list[Any]:
        if eqn.primitive is not op.eqn.primitive:
            return _jax.bind(eqn, args)
        return _jax.bind(eqn, args, linear=tuple(id(atom) in tangents for atom in eqn.invars))

    return replay(traced, operands, marked)


def cond(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if is_sealed(op):
        return sealed(context, op, operands)

    def apart(here: LoweringContext, operands: list[Any]) -> list[Any]:
        index, *args = operands
        branches = [partial(evaluate, here, branch) for branch in op.inner]
        is_vectorised = any(layout.block > 1 for layout in here.plan.logical)
        if not (is_vectorised and any(does_more_than_print(body.jaxpr) for body in op.inner)):
            return lax.switch(index, branches, args)
        results = zero_results(op)
        for number, branch in enumerate(branches):
            results = run_if(index == number, partial(branch, args), results)
        return results

    def together(here: LoweringContext, operands: list[Any]) -> list[Any]:
        index, *args = operands
        index = here.for_each_row(index, op.in_names[0])
        results = []
        for number, branch in enumerate(op.inner):
            # As in vmap, no gradient reaches a row's operands through a branch it does not take.
            frozen = [frozen_unless(index == number, x) for x in args]
            results.append(evaluate(here.only_if(index == number), branch, frozen))
        return [lax.select_n(index, *cases) for cases in zip(*results)]

    return _where_rows_disagree(context, op, operands, op.in_names[0], apart, together)


def while_loop(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    test, body = op.inner
    varies = test.out_names[0]

    def goes_on(here: LoweringContext, consts: list[Any], carry: list[Any]) -> Any:
        return evaluate(here, test, [*consts, *carry])[0]

    def advance(here: LoweringContext, consts: list[Any], carry: list[Any]) -> list[Any]:
        return evaluate(here, body, [*consts, *carry])

    def apart(here: LoweringContext, operands: list[Any]) -> list[Any]:
        test_consts, body_consts, start = split_while(op.eqn, operands)
        return lax.while_loop(
            partial(goes_on, here, test_consts), partial(advance, here, body_consts), start
        )

    def together(here: LoweringContext, operands: list[Any]) -> list[Any]:
        """All rows stay in the loop until the last is done; finished ones stand still."""
        test_consts, body_consts, start = split_while(op.eqn, operands)

        def state(active: Any, carry: list[Any]) -> tuple[Any, Any, list[Any]]:
            any_active = reduce_rows(here, "pmax", jnp.asarray(active, jnp.int32), varies) > 0
            return any_active, active, carry

        def in_step(before: tuple[Any, Any, list[Any]]) -> tuple[Any, Any, list[Any]]:
            _, active, old = before
            inside = here.only_if(active)
            carry = list(map(partial(lax.select, active), advance(inside, body_consts, old), old))
            return state(goes_on(inside, test_consts, carry), carry)

        first = state(goes_on(here, test_consts, start), start)
        return lax.while_loop(lambda now: now[0], in_step, first)[2]

    return _where_rows_disagree(context, op, operands, varies, apart, together)


def _where_rows_disagree(
    context: LoweringContext,
    op: AnnotatedEqn,
    operands: list[Any],
    varies: Names,
    apart: RowFunction,
    together: RowFunction,
) -> list[Any]:
    """Choose among the three ways. `varies` holds the names of the branch's or loop's test."""
    if not varies:
        return apart(context, operands)
    traits = op.traits
    if context.may_be_differentiated:
        traits |= look_ahead(context.analysis, [op]).traits
    if traits & Trait.COMMUNICATES:
        return together(context, operands)
    context = replace(context, diverged=True)
    if traits & Trait.SIDE_EFFECT:
        return row_by_row(context, varies, apart, operands, op.in_names)
    return apart(context, operands)


def sealed(context: LoweringContext, op: AnnotatedEqn, operands: Sequence[Any]) -> list[Any]:
    """Trace the jaxprs of a linear solver, say, anew. They can take no new operands."""
    if looped := op.mentions.intersection(context.offsets):
        raise RuntimeError(
            f"`{op.name}` cannot use the index of {next(iter(looped))!r} while that axis runs "
            "as a serial loop. Compute the index outside it, or take the loop out."
        )
    if op.traits & Trait.SIDE_EFFECT and context.live is not True:
        raise UnsupportedPrimitiveError(
            f"{op.where} has a side effect inside a branch or loop that has a collective, so it "
            "would also happen for indices of the mapped axis that do not take that branch or "
            "iteration. Move one of the two out."
        )
    bodies = dict(zip(map(id, inner_jaxprs(op.eqn)), op.inner))
    inside = replace(context, offsets={}, coordinates={}, live=True, frozen_padding=None)
    return bind_retraced(op.eqn, operands, lambda j, args: evaluate(inside, bodies[id(j)], args))
