"""custom_jvp and custom_vjp under a gradient taken from outside the map.

Their rules are traced only then, and still speak the logical names. So each call is wrapped in
a new one, whose rule traces the original and hands that to the interpreter.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from .. import _seam
from .control_flow import Evaluate
from .flow import Analysis, Flow, Step, union
from .jaxprs import replay, struct, struct_of
from .plan import Names
from .position import Position
from .tracing import trace


def custom_jvp(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    # A rule outlives this trace, so the traced parts of the position reach it as operands.
    place, resume = at.detach()

    @jax.custom_jvp
    def wrapped(place: Any, args: list[Any]) -> list[Any]:
        return evaluate(resume(place), step.inner[0], args)

    def rule(primals: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
        place, args = primals
        moved = {i: t for i, t in enumerate(tangents[1]) if not isinstance(t, SymbolicZero)}
        flow = jvp_flow(resume(place), step, list(moved))
        results = evaluate(resume(place), flow, [*args, *moved.values()])
        count = len(step.outputs)
        given = iter(results[count:])
        return results[:count], [
            next(given) if _is_inexact(x) else np.zeros(np.shape(x), jax.dtypes.float0)
            for x in results[:count]
        ]

    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped(place, operands)


def jvp_flow(at: Position, step: Step, moved: Sequence[int]) -> Flow:
    """From the operands and the tangents of `moved`, to the results and their float tangents."""

    def original(args: list[Any], tangents: list[Any]) -> Any:
        function = _of_some(step, args, moved)
        results, tangents = jax.jvp(function, [args[i] for i in moved], tangents)
        return results, [t for x, t in zip(results, tangents) if _is_inexact(x)]

    avals = [struct(atom.aval) for atom in step.eqn.invars]
    jaxpr, _ = trace(original, (avals, [avals[i] for i in moved]), at.scopes)
    return Analysis(at.plan).flow(jaxpr, [*step.inputs, *(step.inputs[i] for i in moved)])


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class VjpFlows:
    """A custom_vjp's two rules, for the gradient by the operands in `moved`."""

    moved: Sequence[int]
    #: From the operands to the results and the residuals.
    forward: Flow
    #: From the residuals and the cotangents of float results to the cotangents of `moved`.
    backward: Flow


def vjp_flows(at: Position, step: Step, moved: Sequence[int]) -> VjpFlows:
    def forward(args: list[Any]) -> Any:
        return _seam.native_vjp(_of_some(step, args, moved), *(args[i] for i in moved))

    analysis, count = Analysis(at.plan), len(step.outputs)
    jaxpr, tree = trace(forward, ([struct(atom.aval) for atom in step.eqn.invars],), at.scopes)
    first = analysis.flow(jaxpr, step.inputs)
    results, residuals = jaxpr.out_avals[:count], jaxpr.out_avals[count:]
    floats = [i for i, aval in enumerate(results) if _is_inexact(aval)]

    def backward(residuals: list[Any], cotangents: list[Any]) -> Any:
        full = [np.zeros(aval.shape, jax.dtypes.float0) for aval in results]
        for i, cotangent in zip(floats, cotangents):
            full[i] = cotangent
        return tree.children()[1].unflatten(residuals)(full)

    avals = list(map(struct, residuals)), [struct(results[i]) for i in floats]
    jaxpr, _ = trace(backward, avals, at.scopes)
    second = analysis.flow(jaxpr, [*first.outputs[count:], *(step.outputs[i] for i in floats)])
    return VjpFlows(moved, first, second)


def custom_vjp(evaluate: Evaluate, at: Position, step: Step, operands: list[Any]) -> list[Any]:
    (place, resume), count = at.detach(), len(step.outputs)

    @jax.custom_vjp
    def wrapped(place: Any, args: list[Any]) -> list[Any]:
        return evaluate(resume(place), step.inner[0], args)

    def forward(place: Any, primals: list[Any]) -> Any:
        place = jax.tree.map(lambda primal: primal.value, place)
        flows = vjp_flows(resume(place), step, [i for i, p in enumerate(primals) if p.perturbed])
        results = evaluate(resume(place), flows.forward, [primal.value for primal in primals])
        return results[:count], (flows, place, results[count:])

    def backward(saved: Any, cotangents: list[Any]) -> Any:
        flows, place, residuals = saved
        here = resume(place)
        if looped := [name for name in here.offsets if name not in union(step.outputs)]:
            _require_linear(here, flows.backward, len(residuals), looped[0])
        totals = [
            _total(here, cotangent, varies)
            for cotangent, varies, var in zip(cotangents, step.outputs, step.eqn.outvars)
            if _is_inexact(var.aval)
        ]
        results = evaluate(here, flows.backward, [*residuals, *totals])
        shares: list[Any] = [None] * len(step.inputs)
        for i, cotangent, varies in zip(flows.moved, results, flows.backward.outputs):
            shares[i] = _share(here, cotangent, varies | step.inputs[i])
        return None, shares

    wrapped.defvjp(forward, backward, symbolic_zeros=True)
    return wrapped(place, operands)


def rule_flows(at: Position, step: Step) -> list[Flow]:
    """What a gradient by all float operands would run in place of a custom call."""
    moved = [i for i, atom in enumerate(step.eqn.invars) if _is_inexact(atom.aval)]
    moved = [i for i in moved if i >= step.eqn.params.get("num_consts", 0)]
    if step.kind == "custom_jvp_call":
        return [jvp_flow(at, step, moved)]
    flows = vjp_flows(at, step, moved)
    return [flows.forward, flows.backward]


def _require_linear(at: Position, backward: Flow, residual_count: int, looped: Hashable) -> None:
    """Only a linear rule gives the same when it sees a shared value's cotangent block by block."""

    def transposed(args: list[Any], results: list[Any]) -> Any:
        residuals, cotangents = args[:residual_count], args[residual_count:]
        rule = lambda given: replay(backward.jaxpr, [*residuals, *given])
        return jax.linear_transpose(rule, cotangents)(results)

    avals = backward.jaxpr.in_avals, backward.jaxpr.out_avals
    try:
        trace(transposed, [list(map(struct, each)) for each in avals], at.scopes)
    except (AssertionError, NotImplementedError, ValueError):
        raise RuntimeError(
            f"A custom_vjp rule that is not linear needs the gradient from all of {looped!r} at "
            "once, but that axis runs as a serial loop. Apply the function outside the map, or "
            "take the loop out (or drop chunk_size)."
        ) from None


def _total(at: Position, cotangent: Any, varies: Names) -> Any:
    """Each copy of a replicated value holds part of its cotangent; a rule must see it whole."""
    if isinstance(cotangent, SymbolicZero):
        return jnp.zeros(cotangent.shape, cotangent.dtype)
    axes = at.plan.free_axes(varies)
    return lax.psum(cotangent, axes) if axes else cotangent


def _share(at: Position, cotangent: Any, varies: Names) -> Any:
    """The inverse of `_total`."""
    copies = at.plan.count(at.plan.free_axes(varies))
    cotangent = at.masked(cotangent, at.plan.ordered(varies))
    return cotangent / copies if copies > 1 else cotangent


def _of_some(step: Step, args: list[Any], moved: Sequence[int]) -> Callable[..., list[Any]]:
    """The original call as a function of the operands in `moved`."""

    def function(*values: Any) -> list[Any]:
        changed = dict(zip(moved, values))
        return _seam.bind(step.eqn, [changed.get(i, arg) for i, arg in enumerate(args)])

    return function


def _is_inexact(value: Any) -> bool:
    return jnp.issubdtype(struct_of(value).dtype, jnp.inexact)
