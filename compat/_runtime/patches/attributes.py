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

from ..._jax import ArrayImpl, axis_names_in_scope, require
from .. import usage
from ..lookup import resolve
from ..patcher import Patcher


def _sharding_spec(x: jax.Array) -> Any:
    from ...legacy.sharding_specs import spec_of_array

    return spec_of_array(x)


def _device_buffers(x: jax.Array) -> list[jax.Array]:
    from ..._engine.arrays.results import buffers

    return buffers(x)


def _device_buffer(x: jax.Array) -> jax.Array:
    from ..._engine.arrays.results import is_map_result, released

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


def restore(patcher: Patcher) -> None:
    name = patcher.entry.name
    if name == "named_shape":
        return patcher.set(
            resolve(patcher.entry.owner), name, property(patcher.recording(_no_names))
        )
    if name == "__eq__":
        return patcher.decorate((PartitionSpec, name), functools.partial(_equal_to_tuples, patcher))
    if name in _OPERATIONS:
        patcher.set(jax.core.Tracer, name, patcher.recording(_OPERATIONS[name]))
    require(ArrayImpl)
    if name == "__call__":
        patcher.set(ArrayImpl, "device", _method_or_property(patcher, ArrayImpl.device))
    elif name in ("__float__", "__int__"):
        patcher.decorate((ArrayImpl, name), functools.partial(_taking_one_element, patcher))
    elif name in _ARRAY_PROPERTIES:
        patcher.set(ArrayImpl, name, property(patcher.recording(_ARRAY_PROPERTIES[name])))
    else:
        patcher.set(ArrayImpl, name, patcher.recording((_ARRAY_METHODS | _OPERATIONS)[name]))


def _method_or_property(patcher: Patcher, today: Any) -> property:
    """`x.device` was a method and is now a property, so the caller's code has to say which.

    Making devices callable would be simpler, but JAX's caches treat callables as functions.
    """
    method = patcher.recording(_only_device)

    def get(x: jax.Array) -> Any:
        is_called = _is_calling_device(sys._getframe(1))
        return functools.partial(method, x) if is_called else today.__get__(x)

    return property(get, doc=today.__doc__)


def _is_calling_device(frame: FrameType) -> bool:
    opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    if sys.version_info >= (3, 12):
        loads_method = dis.opname[opcode] == "LOAD_ATTR" and argument & 1
    else:
        loads_method = dis.opname[opcode] == "LOAD_METHOD"
    if loads_method or not usage.is_outside_jax(frame):
        return bool(loads_method)
    # pytest's rewritten asserts, among others, load the attribute first and call it later.
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    after_each_use = re.findall(r"\.device\b(\(\))?", line)
    return set(after_each_use) == {"()"}


def _only_device(x: jax.Array) -> jax.Device:
    from ..._engine.arrays.results import is_on_pmap_mesh

    if is_on_pmap_mesh(x.sharding) and x.is_fully_replicated:  # such as a mean of pmap's rows
        x = x.addressable_data(0)
    if len(x.devices()) > 1:
        raise ValueError(
            f"device() is for an array on one device; this is on {len(x.devices())}. Use devices()."
        )
    return next(iter(x.devices()))


def _taking_one_element(patcher: Patcher, today: Callable) -> Callable:
    convert_element = patcher.recording(lambda x: today(x.reshape(())))
    return lambda x: convert_element(x) if x.shape and x.size == 1 else today(x)


def _no_names(value: object) -> dict:
    if axis_names_in_scope():
        raise AttributeError(
            "named_shape was removed in JAX 0.4.34, and values inside a map no longer know their "
            "names. jax.lax.psum(1, name) gives the size of a named axis."
        )
    return {}


def _equal_to_tuples(patcher: Patcher, today: Callable) -> Callable:
    def equals(spec: PartitionSpec, other: object) -> bool:
        if isinstance(other, tuple) and patcher.applies_to(sys._getframe(1)):
            patcher.record()
            return today(spec, PartitionSpec(*other))  # which rewrites both sides alike
        return today(spec, other)

    return equals
