"""Watches the body of an eager `shard_map`, which JAX runs one primitive at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import Primitive

from .private import lookup
from .tracing import Tracer

_FEATURE = "shard_map outside jit"
_state = lookup("core:trace_ctx", _FEATURE)
_set_current_trace = lookup("core:set_current_trace", _FEATURE)
_NOTE = "_compat_note"

#: Is told each primitive, its operands and parameters, and its results.
Observer = Callable[[Primitive, Sequence[Any], dict[str, Any], Sequence[Any]], None]
_observers: dict[int, Observer] = {}


def observing(observer: Observer, body: Callable[[], Any]) -> Any:
    """Run `body`, directly inside an eager shard_map."""
    trace = _state.trace
    plain: Any = type(trace)
    trace.__class__, _observers[id(trace)] = _observed(plain), observer
    try:
        return body()
    finally:
        trace.__class__ = plain
        del _observers[id(trace)]


def note(x: Any, value: Any, *, is_same_everywhere: bool) -> None:
    """Keep `value` with a tracer. Python may branch on a tracer that is the same everywhere."""
    if isinstance(x, Tracer):
        vars(x)[_NOTE] = value
        blocks = x.val if is_same_everywhere else None
        vars(x)["to_concrete_value"] = functools.partial(_first_block, blocks)


def noted(x: Any, of_constants: Any, otherwise: Any) -> Any:
    if not isinstance(x, Tracer):
        return of_constants
    return getattr(x, "__dict__", {}).get(_NOTE, otherwise)


def _first_block(blocks: Any) -> Any:
    """The blocks of all devices are stacked."""
    is_numeric = blocks is not None and isinstance(blocks.dtype, np.dtype)
    return np.asarray(blocks.addressable_shards[0].data)[0] if is_numeric else None


@functools.cache
def _observed(plain: Any) -> type:
    class Observed(plain):
        __slots__ = ()

        def process_primitive(self, primitive: Primitive, operands: Any, params: Any) -> Any:
            result = super().process_primitive(primitive, operands, params)
            results = result if primitive.multiple_results else [result]
            with _set_current_trace(self):
                _observers[id(self)](primitive, operands, params, results)
            return result

        def stage_value(self, value: Any) -> Any:
            if isinstance(value, Tracer):
                return value
            result = super().stage_value(value)
            note(result, frozenset(), is_same_everywhere=True)
            return result

        # JAX would run these in a new trace. Their rules can go, as nothing differentiates below.

        def process_call(self, primitive: Any, function: Any, operands: Any, params: Any) -> Any:
            with _set_current_trace(self):
                return function.call_wrapped(*operands)

        def process_custom_jvp_call(self, primitive: Any, fun: Any, *rest: Any, **_: Any) -> Any:
            return self.process_call(primitive, fun, rest[1], {})

        def process_custom_vjp_call(self, primitive: Any, fun: Any, *rest: Any, **_: Any) -> Any:
            return self.process_call(primitive, fun, rest[2], {})

    return Observed
