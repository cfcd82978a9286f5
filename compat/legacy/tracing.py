"""The stack of traces as it was before JAX 0.4.36, for code that only looks at it."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from jax.interpreters import partial_eval

from .._jax import (
    STAGING,
    axis_names_in_scope,
    enclosing_traces,
    innermost_staging_trace,
    trace_classes,
)
from ._internals import axis_frame

__all__ = ["MainTrace", "cur_sublevel", "thread_local_state", "trace_to_jaxpr"]


class MainTrace(NamedTuple):
    """One entry of the stack of traces."""

    level: int
    trace_type: type


class _Sublevel(NamedTuple):
    level: int


def cur_sublevel() -> _Sublevel:
    """Its `level` is 0, unless `jit` or the like is recording the present code."""
    return _Sublevel(enclosing_traces().count(STAGING))


class _ThreadLocalState:
    @property
    def trace_state(self) -> Any:
        stack = [MainTrace(*entry) for entry in enumerate(trace_classes())]
        return _TraceState(SimpleNamespace(stack=stack, dynamic=innermost_staging_trace()))


class _TraceState(NamedTuple):
    trace_stack: Any

    @property
    def axis_env(self) -> tuple:
        return tuple(map(axis_frame, axis_names_in_scope()))


#: Its `trace_state` has `axis_env`, `trace_stack.stack` and `trace_stack.dynamic`, which can be
#: read and not changed. The last is good only for comparing by identity.
thread_local_state = _ThreadLocalState()


class _JaxprWithUnits:
    def __getattr__(self, name: str) -> NoReturn:
        raise NotImplementedError(
            "With known inputs or outputs, the jaxpr of trace_to_jaxpr held units, which JAX no "
            "longer has. Use jax.interpreters.partial_eval.trace_to_jaxpr_nounits."
        )


def trace_to_jaxpr(fun: Any, pvals: Sequence[Any], instantiate: Any = False) -> tuple:
    """Partial evaluation. The jaxpr can be used only if no input or output is known."""
    jaxpr, outputs, constants = partial_eval.trace_to_jaxpr_nounits(fun, pvals, instantiate)
    has_units = any(value.is_known() for value in [*pvals, *outputs])
    return _JaxprWithUnits() if has_units else jaxpr, outputs, constants
