"""The state of JAX's tracing: which traces and axis names enclose the present code."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax

from .private import Missing, find, lookup
from .release import JAX

Tracer: Any = jax.core.Tracer
ShapedArray: Any = jax.core.ShapedArray
abstractify = lookup(
    "core:shaped_abstractify" if JAX >= (0, 5) else "api_util:shaped_abstractify",
    "the maps and get_aval",
)

# `install` may put ours at the public paths of these.
native_constraint = lookup("pjit:with_sharding_constraint", "sharding constraints")
native_grad = lookup("api:grad", "reduce_axes")
native_value_and_grad = lookup("api:value_and_grad", "reduce_axes")
native_vjp = lookup("api:vjp", "reduce_axes and custom gradients")

_state = lookup("core:trace_ctx", "maps under a transform")
_no_axes = lookup("core:top_axis_env", "maps over primitives that JAX does not define")
_StagingTrace = lookup("interpreters.partial_eval:DynamicJaxprTrace", "maps under a transform")
_EvalTrace = lookup("core:EvalTrace", "the old stack of traces")
_axis_names = lookup("core:unsafe_get_axis_names", "named axes")
_cache = lookup("util:cache", "the maps")


def _top_level_check() -> Callable[[], bool]:
    """Every call asks, and JAX's own answer has come to take five Python calls."""
    names = ("trace_state_strong_ref", "axis_env_state", "eval_trace", "top_axis_env")
    trace, axes, eager, no_axes = parts = [find(f"core:{name}") for name in names]
    if any(part is None for part in parts):
        return lookup("core:trace_state_clean", "the maps")
    return lambda: (now := trace.value) is None or (now is eager and axes.value is no_axes)


#: Whether no transform encloses the present code.
at_top_level = _top_level_check()


#: The kind of trace that records a jaxpr, as `jit` and `scan` do and an eager `grad` does not.
STAGING = "staging"


def enclosing_traces() -> tuple[str, ...]:
    """The kind of each trace around the present code, the innermost first."""
    kinds, trace = [], _state.trace
    while hasattr(trace, "parent_trace") or isinstance(trace, _StagingTrace):
        kinds.append(STAGING if isinstance(trace, _StagingTrace) else type(trace).__name__)
        trace = getattr(trace, "parent_trace", None)
    return tuple(kinds)


def trace_classes() -> list[type]:
    """The class of each trace around the present code, from the one that evaluates."""
    classes, trace = [], _state.trace
    while trace is not None:
        classes.append(type(trace))
        trace = getattr(trace, "parent_trace", None)
    return [_EvalTrace, *(kind for kind in reversed(classes) if kind is not _EvalTrace)]


def innermost_staging_trace() -> object:
    """The same object throughout the body of one `jit` or its like; None outside all of them."""
    trace = _state.trace
    while trace is not None and not isinstance(trace, _StagingTrace):
        trace = getattr(trace, "parent_trace", None)
    return trace


class TraceContext:
    """Stands for all that a trace depends on besides its arguments: x64, precision, and so on."""


#: Gives the same object until a JAX option changes or `jax.clear_caches` is called.
trace_context: Callable[[], TraceContext] = (
    _cache
    if isinstance(_cache, Missing)
    else _cache(trace_context_in_key=True)(lambda: TraceContext())
)


def axis_names_in_scope() -> list[Any]:
    return list(_axis_names())


def spmd_axis_names() -> frozenset[Any]:
    """The mesh axes that the enclosing vmaps have as their `spmd_axis_name`."""
    if at_top_level():  # so that a plain call does not need `_state`
        return frozenset()
    return frozenset(_state.axis_env.spmd_axis_names)


@contextlib.contextmanager
def no_axis_names() -> Iterator[None]:
    """Unbind every axis name."""
    if isinstance(_no_axes, Missing):
        _no_axes()
    before = _state.axis_env
    _state.set_axis_env(_no_axes)
    try:
        yield
    finally:
        _state.set_axis_env(before)
