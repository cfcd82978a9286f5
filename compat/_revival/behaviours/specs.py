"""`PartitionSpec`, as the tuple that it was.

JAX's own code tells specs from tuples, so it must go on seeing them as they are.
"""

import abc
import dis
import gc
import json
import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from jax.sharding import PartitionSpec

from .restoration import UNCHANGED, Restoration

_ATTRIBUTE_LOADS = {dis.opmap.get(name) for name in ("LOAD_ATTR", "LOAD_METHOD")}
#: CPython's `Py_TPFLAGS_SEQUENCE`.
_MATCHES_SEQUENCE_PATTERNS = 1 << 5


def spec_is_a_tuple(restoration: Restoration) -> None:
    _pass_instance_tests(restoration)
    _match_sequence_patterns()
    _encode_as_json(restoration)
    for name in ("add", "lt", "le", "gt", "ge"):
        _set_operator(restoration, f"__{name}__", _between_tuples(getattr(operator, name)))
    _set_operator(restoration, "__radd__", _between_tuples(lambda own, other: other + own))
    for name in ("__mul__", "__rmul__"):
        _set_operator(restoration, name, lambda spec, count: tuple(spec) * count)


def _between_tuples(operation: Callable) -> Callable:
    def apply(spec: PartitionSpec, other: Any) -> Any:
        if not isinstance(other, PartitionSpec | tuple):
            return NotImplemented  # so that `entries += spec` extends a list
        return operation(tuple(spec), tuple(other))

    return apply


def _set_operator(restoration: Restoration, name: str, old_form: Callable) -> None:
    today = getattr(PartitionSpec, name, lambda spec, other: NotImplemented)

    def method(spec: PartitionSpec, other: Any) -> Any:
        frame = restoration.client(sys._getframe(1), name)
        if frame is None:
            return today(spec, other)
        restoration.record_use_by(frame)
        return old_form(spec, other)

    restoration.patches.set(PartitionSpec, name, method)


def _pass_instance_tests(restoration: Restoration) -> None:
    """When an object's type does not pass, `isinstance` goes on to ask for its `__class__`."""

    def apparent_class(spec: PartitionSpec) -> type:
        frame: Any = sys._getframe(1)
        if _package(frame) == "abc":
            frame = frame.f_back
        if _package(frame) in sys.stdlib_module_names or not restoration.client(frame, "__class__"):
            return type(spec)
        if frame.f_code.co_code[frame.f_lasti] in _ATTRIBUTE_LOADS:  # `spec.__class__` itself
            return type(spec)
        restoration.record_use_by(frame)
        return tuple

    # Assigning to the attribute would try to change the class of the class.
    (members,) = gc.get_referents(vars(PartitionSpec))
    members["__class__"] = property(apparent_class)
    _forget_cached_members()
    restoration.patches.callback(_forget_cached_members)
    restoration.patches.callback(members.pop, "__class__")


def _forget_cached_members() -> None:
    PartitionSpec.__doc__ = PartitionSpec.__doc__  # Python does so on any assignment


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _match_sequence_patterns() -> None:
    """Registering with `Sequence` would do, but JAX tests for that. Neither can be undone."""
    abc.ABCMeta("Matchable", (), {"__abc_tpflags__": _MATCHES_SEQUENCE_PATTERNS}).register(
        PartitionSpec
    )


def _encode_as_json(restoration: Restoration) -> None:
    today = json.JSONEncoder.default

    def default(encoder: json.JSONEncoder, value: Any) -> Any:
        if type(value) is not PartitionSpec:
            return today(encoder, value)
        restoration.record()
        return tuple(value)

    restoration.patches.set(json.JSONEncoder, "default", default)


def printed_in_full(restoration: Restoration) -> None:
    def describe(today: Callable, spec: PartitionSpec) -> Any:
        text = today(spec)
        return "PartitionSpec" + text[1:] if text.startswith("P(") else UNCHANGED

    restoration.wrap_method(describe, PartitionSpec, "__repr__")
