"""The interpreter's rules for equations that hold jaxprs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Sharding

from .. import _seam
from .flow import HIGHER_ORDER, Flow, Step, Trait, split_while
from .jaxprs import bind_retraced, inner_jaxprs, replay, struct_of
from .position import Position

Evaluate = Callable[[Position, Flow, Sequence[Any]], list[Any]]


def call(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    """Inline a call. Its shardings mean nothing on one device's part of a value."""
    if at.rewrites & Trait.CONSTRAINT:
        return evaluate(at, step.inner[0], operands)

    def constrained(values: list[Any], parameter: str) -> list[Any]:
        shardings = step.eqn.params.get(parameter, [None] * len(values))
        return [
            _seam.native_constraint(x, sharding) if isinstance(sharding, Sharding) else x
            for x, sharding in zip(values, shardings)
        ]

    results = evaluate(at, step.inner[0], constrained(operands, "in_shardings"))
    return constrained(results, "out_shardings")


def remat(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    params = step.eqn.params
    prevent_cse = params["prevent_cse"]
    rebuilt = jax.checkpoint(
        lambda *args: evaluate(at, step.inner[0], args),
        prevent_cse=any(prevent_cse) if isinstance(prevent_cse, tuple) else prevent_cse,
        policy=params["policy"],
    )
    if not params["differentiated"]:
        return rebuilt(*operands)

    # A recomputation must stay marked as one, or the compiler merges it with the first pass.
    def marked(eqn: Any, args: list[Any]) -> list[Any]:
        changes = {"differentiated": True} if eqn.primitive is step.eqn.primitive else {}
        return _seam.bind(eqn, args, **changes)

    return replay(jax.make_jaxpr(rebuilt)(*operands), operands, marked)


def scan(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    start, length = _seam.scan_arity(step.eqn)
    consts, carry, xs = (
        operands[:start],
        operands[start : start + length],
        operands[start + length :],
    )

    def body(carry: list[Any], x: list[Any]) -> tuple[list[Any], list[Any]]:
        results = evaluate(at, step.inner[0], [*consts, *carry, *x])
        return results[:length], results[length:]

    options = {name: step.eqn.params[name] for name in ("length", "reverse", "unroll")}
    carry, ys = lax.scan(body, carry, xs, **options)
    return [*carry, *ys]


def cond(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    if is_opaque(step):
        return opaque(evaluate, at, step, operands)
    index, *args = operands
    branches = [
        partial(evaluate, at.only_if(index == number) if _calls_back(step) else at, flow)
        for number, flow in enumerate(step.inner)
    ]
    if not (step.inputs[0] and _communicates(at, step)):
        return lax.switch(index, branches, args)

    # Rows may disagree, yet all must meet in each collective: take every branch, as vmap does.
    def operands_of(number: int) -> list[Any]:
        return args if _has_collective(step) else [_frozen_unless(index == number, x) for x in args]

    results = [branch(operands_of(number)) for number, branch in enumerate(branches)]
    return [lax.select_n(index, *cases) for cases in zip(*results)]


def _frozen_unless(taken: Any, x: Any) -> Any:
    """Keeps the NaNs of a branch that a row does not take out of its gradient."""
    if not jnp.issubdtype(struct_of(x).dtype, jnp.inexact):
        return x
    return lax.select(taken, x, lax.stop_gradient(x))


def while_loop(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    test, body = step.inner
    test_consts, body_consts, start = split_while(step.eqn, operands)

    def goes_on(at: Position, carry: list[Any]) -> Any:
        return evaluate(at, test, [*test_consts, *carry])[0]

    def advance(at: Position, carry: list[Any]) -> list[Any]:
        return evaluate(at, body, [*body_consts, *carry])

    varies = test.outputs[0]
    if not (varies and (step.crosses or _calls_back(step))):
        return lax.while_loop(partial(goes_on, at), partial(advance, at), start)

    # All rows stay in the loop until the last is done, as under vmap; finished ones stand still.
    def state(active: Any, carry: list[Any]) -> tuple[Any, Any, list[Any]]:
        return at.reduce("pmax", active.astype(jnp.int32), varies) > 0, active, carry

    def in_step(before: tuple[Any, Any, list[Any]]) -> tuple[Any, Any, list[Any]]:
        _, active, carry = before
        here = at.only_if(active)
        carry = [lax.select(active, new, old) for new, old in zip(advance(here, carry), carry)]
        return state(goes_on(here, carry), carry)

    return lax.while_loop(lambda now: now[0], in_step, state(goes_on(at, start), start))[2]


def opaque(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    """Any other holder of jaxprs, such as a linear solver. It can take no new operands."""
    if looped := step.mentions.intersection(at.offsets):
        raise RuntimeError(
            f"`{step.kind}` cannot use the index of {next(iter(looped))!r} while that axis runs "
            "as a serial loop. Compute the index outside it, or take the loop out."
        )
    flows = dict(zip(map(id, inner_jaxprs(step.eqn)), step.inner))
    inside = replace(at, offsets={}, coordinates={}, live=True)
    return bind_retraced(step.eqn, operands, lambda j, args: evaluate(inside, flows[id(j)], args))


def is_opaque(step: Step) -> bool:
    """Whether the interpreter has no rule but `opaque` for an equation that holds jaxprs."""
    if step.kind == "cond":
        return bool(step.eqn.params.get("branches_platforms"))
    return bool(step.inner) and step.kind not in HIGHER_ORDER


def _calls_back(step: Step) -> bool:
    return bool(step.traits & Trait.CALLBACK)


def _has_collective(step: Step) -> bool:
    return bool(step.crosses or step.traits & Trait.OUTER_COLLECTIVE)


def _communicates(at: Position, step: Step) -> bool:
    """A custom rule that is yet to be traced may hold a collective too."""
    late = step.traits & at.rewrites & (Trait.CUSTOM_JVP | Trait.CUSTOM_VJP)
    return _has_collective(step) or bool(late)
