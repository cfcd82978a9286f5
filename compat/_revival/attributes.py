"""The attributes that arrays, devices and partition specs have lost."""

import dis
import functools
import linecache
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

from .. import _usage
from .._seam import (
    REPEATED_AXIS_ERROR,
    SPECS_CANNOT_SEARCH_FOR_NONE,
    ArrayImpl,
    axis_names_in_scope,
    skipped_if_missing,
)
from .patches import Patches


def _sharding_spec(x: jax.Array) -> Any:
    from ..legacy.sharding_specs import spec_of_array

    return spec_of_array(x)


def _device_buffers(x: jax.Array) -> list[jax.Array]:
    from .._arrays.results import buffers

    return buffers(x)


def _device_buffer(x: jax.Array) -> jax.Array:
    from .._arrays.results import is_map_result, released

    return released(x) if is_map_result(x) else x.addressable_data(0)


_ARRAY_PROPERTIES: dict[str, Callable] = {
    "sharding_spec": _sharding_spec,
    "indices": lambda x: tuple(_sharding_spec(x).indices(x.shape).flat),
    "device_buffer": _device_buffer,
    "device_buffers": _device_buffers,
}
_ARRAY_METHODS: dict[str, Callable] = {
    "to_py": np.asarray,
    "block_host_until_ready": jax.block_until_ready,
    "copy_to_device": jax.device_put,
}
#: Tracers had these too.
_OPERATIONS: dict[str, Callable] = {
    "broadcast": jax.lax.broadcast,
    "broadcast_in_dim": jax.lax.broadcast_in_dim,
    "split": jnp.split,
    "tile": jnp.tile,
}


def revive_attributes(patches: Patches) -> None:
    with skipped_if_missing():
        _revive_array_attributes(patches)
    for name, operation in _OPERATIONS.items():
        patches.set(jax.core.Tracer, name, _recorded(f"jax.Array.{name}", operation))
    for name, owner in (
        ("core.ShapedArray", jax.core.ShapedArray),
        ("ShapeDtypeStruct", jax.ShapeDtypeStruct),
    ):
        patches.set(owner, "named_shape", property(_recorded(f"jax.{name}.named_shape", _no_names)))
    if PartitionSpec("x") != ("x",):
        _make_specs_equal_tuples(patches)
    if SPECS_CANNOT_SEARCH_FOR_NONE:
        patches.set(PartitionSpec, "count", lambda spec, entry: tuple(spec).count(entry))
        patches.set(PartitionSpec, "index", lambda spec, *args: tuple(spec).index(*args))
    if REPEATED_AXIS_ERROR and not issubclass(REPEATED_AXIS_ERROR, ValueError):
        # Many of JAX's functions raise it, so the class changes and not each of them.
        patches.callback(setattr, REPEATED_AXIS_ERROR, "__bases__", REPEATED_AXIS_ERROR.__bases__)
        REPEATED_AXIS_ERROR.__bases__ = (ValueError,)


def _revive_array_attributes(patches: Patches) -> None:
    patches.set(ArrayImpl, "device", _method_or_property(ArrayImpl.device))
    for name, getter in _ARRAY_PROPERTIES.items():
        patches.set(ArrayImpl, name, property(_recorded(f"jax.Array.{name}", getter)))
    for name, method in {**_ARRAY_METHODS, **_OPERATIONS}.items():
        patches.set(ArrayImpl, name, _recorded(f"jax.Array.{name}", method))
    for name in ("__float__", "__int__"):
        patches.set(ArrayImpl, name, _taking_one_element(name))


def _recorded(old_name: str, function: Callable) -> Callable:
    def method(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        _usage.record(old_name)
        return result

    return method


def _method_or_property(modern: Any) -> property:
    """`x.device` was a method and is now a property, so the caller's code has to say which.

    Making devices callable would be simpler, but JAX's caches treat callables as functions.
    """

    def get(x: jax.Array) -> Any:
        if not _is_calling_device(sys._getframe(1)):
            return modern.__get__(x)
        return functools.partial(_recorded("jax.Device.__call__", _only_device), x)

    return property(get, doc=modern.__doc__)


def _is_calling_device(frame: FrameType) -> bool:
    opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    if sys.version_info >= (3, 12):
        loads_method = dis.opname[opcode] == "LOAD_ATTR" and argument & 1
    else:
        loads_method = dis.opname[opcode] == "LOAD_METHOD"
    if loads_method or _usage.is_modern(frame):
        return bool(loads_method)
    # pytest's rewritten asserts, among others, load the attribute first and call it later.
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    after_each_use = re.findall(r"\.device\b(\(\))?", line)
    return set(after_each_use) == {"()"}


def _only_device(x: jax.Array) -> jax.Device:
    from .._arrays.results import is_on_pmap_mesh

    if is_on_pmap_mesh(x.sharding) and x.is_fully_replicated:  # such as a mean of pmap's rows
        x = x.addressable_data(0)
    if len(x.devices()) > 1:
        raise ValueError(
            f"device() is for an array on one device; this is on {len(x.devices())}. Use devices()."
        )
    return next(iter(x.devices()))


def _taking_one_element(name: str) -> Callable:
    convert_scalar = getattr(ArrayImpl, name)
    convert_element = _recorded(f"jax.Array.{name}", lambda x: convert_scalar(x.reshape(())))
    return lambda x: convert_element(x) if x.shape and x.size == 1 else convert_scalar(x)


def _no_names(value: object) -> dict:
    if axis_names_in_scope():
        raise AttributeError(
            "named_shape was removed in JAX 0.4.34, and values inside a map no longer know their "
            "names. jax.lax.psum(1, name) gives the size of a named axis."
        )
    return {}


def _make_specs_equal_tuples(patches: Patches) -> None:
    modern_equals = PartitionSpec.__eq__

    def equals(spec: PartitionSpec, other: object) -> bool:
        if isinstance(other, tuple) and not _usage.is_modern(_usage.caller()):
            _usage.record("jax.sharding.PartitionSpec.__eq__")
            return modern_equals(spec, PartitionSpec(*other))  # which rewrites both sides alike
        return modern_equals(spec, other)

    patches.set(PartitionSpec, "__eq__", equals)
