"""Finds the line of a body that made a NaN or an infinity, under `jax_debug_nans`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from traceback import extract_tb
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ... import _jax
from .jaxprs import close, is_inexact
from .primitives import rule_for
from .stage1_plan.layouts import NO_NAMES, Plan
from .stage2_analyse.analysis import Analysis
from .stage2_analyse.annotated import AnnotatedEqn
from .stage2_analyse.tracing import Scope
from .stage4_rewrite.context import IN_ANY_MAP, LoweringContext
from .stage4_rewrite.named_map import NamedMap
from .stage4_rewrite.stacking import stack


def without_names(jaxpr: Any, scopes: tuple[Scope, ...]) -> NamedMap:
    """pjit's body as a map over no names, which the interpreter can replay."""
    analysis, jaxpr = Analysis(Plan(), scopes, rule_for), close(jaxpr)
    body = analysis.annotate(jaxpr, [NO_NAMES] * len(jaxpr.in_avals))
    in_labels = [(None,) * aval.ndim for aval in jaxpr.in_avals]
    out_labels = [(None,) * aval.ndim for aval in jaxpr.out_avals]
    return NamedMap(body, Plan(), analysis, None, in_labels, out_labels)


def holds_invalid_value(results: Sequence[Any]) -> bool:
    """Whether this process's part of any array has a value that JAX has been told to refuse."""
    floats = [x for x in results if is_inexact(x)]
    parts = [shard.data for x in floats for shard in x.addressable_shards]
    return any(test(part).any() for test in _refused().values() for part in parts)


def _refused() -> dict[str, Any]:
    tests = {"nan": jnp.isnan, "inf": jnp.isinf}
    return {kind: test for kind, test in tests.items() if jax.config.values[f"jax_debug_{kind}s"]}


def invalid_value_error(
    title: str, named_map: NamedMap, consts: Sequence[Any], args: Sequence[Any]
) -> FloatingPointError:
    opening = f"invalid value ({' or '.join(_refused())}) encountered in"
    op = _find_origin(named_map, consts, args)
    if op is None:
        return FloatingPointError(
            f"{opening} a result of {title}, but no line of the body made one when run by itself. "
            "It came in with an argument, or arose in a derivative or from the compiler's "
            "rearranging."
        )
    message, traceback = f"{opening} {title}, by {op.where}", _jax.user_traceback(op.eqn)
    for frame in extract_tb(traceback)[-1:]:
        message += f":\n    {frame.line}"
    return FloatingPointError(message).with_traceback(traceback)


def _find_origin(
    named_map: NamedMap, consts: Sequence[Any], args: Sequence[Any]
) -> AnnotatedEqn | None:
    """Run the map again on one device, an equation at a time.

    JAX's own check stays off, since it recurses without end where an axis name is bound.
    """
    tests = list(_refused().values())
    made_one: list[AnnotatedEqn] = []
    passed_one_on: list[AnnotatedEqn] = []

    def note(op: AnnotatedEqn, before: Any, after: Any) -> None:
        if np.any(after & ~before):
            made_one.append(op)
        elif np.any(after):
            passed_one_on.append(op)

    def watch(context: LoweringContext, op: AnnotatedEqn, operands: Any, results: Any) -> None:
        def by_row(values: Sequence[Any]) -> Any:
            flags = [test(x).any() for x in values if is_inexact(x) for test in tests]
            return stack(jnp.array(flags, bool).any(), list(context.vmaps.values()))

        jax.debug.callback(partial(note, op), by_row(operands), by_row(results))

    eager = replace(
        named_map, plan=named_map.plan.on_one_device(), mesh=None, watch=watch, prepadded=()
    )
    with jax.disable_jit(), jax.debug_nans(False), jax.debug_infs(False):
        eager.run(consts, args, IN_ANY_MAP)
    jax.effects_barrier()
    return next(iter(made_one or passed_one_on), None)
