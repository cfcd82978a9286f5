"""`PartitionSpec`, as the tuple that it was.

JAX's own code tells specs from tuples, so it must go on seeing them as they are.
"""

import abc
import dis
import functools
import gc
import json
import operator
import sys
from collections.abc import Callable
from typing import Any

from jax.sharding import PartitionSpec

from ..._jax import REPEATED_AXIS_ERROR
from .. import usage
from ..patcher import UNCHANGED, Patcher

_ATTRIBUTE_LOADS = {dis.opmap.get(name) for name in ("LOAD_ATTR", "LOAD_METHOD")}
#: CPython's `Py_TPFLAGS_SEQUENCE`.
_MATCHES_SEQUENCE_PATTERNS = 1 << 5


def spec_is_a_tuple(patcher: Patcher) -> None:
    _pass_instance_tests(patcher)
    _match_sequence_patterns()
    patcher.replace(functools.partial(_as_json, patcher), (json.JSONEncoder, "default"))
    for name in ("add", "lt", "le", "gt", "ge"):
        _set_operator(patcher, f"__{name}__", _between_tuples(getattr(operator, name)))
    _set_operator(patcher, "__radd__", _between_tuples(lambda own, other: other + own))
    for name in ("__mul__", "__rmul__"):
        _set_operator(patcher, name, lambda spec, count: tuple(spec) * count)


def _between_tuples(operation: Callable) -> Callable:
    def apply(spec: PartitionSpec, other: Any) -> Any:
        if not isinstance(other, PartitionSpec | tuple):
            return NotImplemented  # so that `entries += spec` extends a list
        return operation(tuple(spec), tuple(other))

    return apply


def _set_operator(patcher: Patcher, name: str, old_form: Callable) -> None:
    if not hasattr(PartitionSpec, name):
        patcher.set(PartitionSpec, name, lambda spec, other: NotImplemented)
    patcher.wrap(lambda today, spec, other: old_form(spec, other), (PartitionSpec, name))


def _pass_instance_tests(patcher: Patcher) -> None:
    """When an object's type does not pass, `isinstance` goes on to ask for its `__class__`."""

    def apparent_class(spec: PartitionSpec) -> type:
        frame: Any = sys._getframe(1)
        if frame.f_globals.get("__name__") == "abc":
            frame = frame.f_back
        if usage.is_of_python(frame) or not patcher.applies_to(frame):
            return type(spec)
        if frame.f_code.co_code[frame.f_lasti] in _ATTRIBUTE_LOADS:  # `spec.__class__` itself
            return type(spec)
        patcher.record()
        return tuple

    # Assigning to the attribute would try to change the class of the class.
    (members,) = gc.get_referents(vars(PartitionSpec))
    members["__class__"] = property(apparent_class)
    _forget_cached_members()
    patcher.on_undo(_forget_cached_members)
    patcher.on_undo(members.pop, "__class__")


def _forget_cached_members() -> None:
    PartitionSpec.__doc__ = PartitionSpec.__doc__  # Python does so on any assignment


def _match_sequence_patterns() -> None:
    """Registering with `Sequence` would do, but JAX tests for that. Neither can be undone."""
    abc.ABCMeta("Matchable", (), {"__abc_tpflags__": _MATCHES_SEQUENCE_PATTERNS}).register(
        PartitionSpec
    )


def _as_json(patcher: Patcher, today: Callable, encoder: json.JSONEncoder, value: Any) -> Any:
    if type(value) is not PartitionSpec:
        return today(encoder, value)
    patcher.record()
    return tuple(value)


def search_for_none(patcher: Patcher) -> None:
    for name in ("count", "index"):
        patcher.decorate((PartitionSpec, name), functools.partial(_searching, patcher, name))


def _searching(patcher: Patcher, name: str, today: Callable) -> Callable:
    return patcher.recording(lambda spec, *args: getattr(tuple(spec), name)(*args))


def repeated_axis_error(patcher: Patcher) -> None:
    """Many of JAX's functions raise it, so the class changes and not each of them."""
    if REPEATED_AXIS_ERROR and not issubclass(REPEATED_AXIS_ERROR, ValueError):
        patcher.on_undo(setattr, REPEATED_AXIS_ERROR, "__bases__", REPEATED_AXIS_ERROR.__bases__)
        REPEATED_AXIS_ERROR.__bases__ = (ValueError,)


def printed_in_full(patcher: Patcher) -> None:
    def describe(today: Callable, spec: PartitionSpec) -> Any:
        text = today(spec)
        return "PartitionSpec" + text[1:] if text.startswith("P(") else UNCHANGED

    patcher.wrap(describe, (PartitionSpec, "__repr__"))
