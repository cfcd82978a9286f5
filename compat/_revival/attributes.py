"""The attributes that arrays, devices and partition specs have lost."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

from .._seam_revival import ArrayImpl
from . import usage
from .patches import Patches

_ARRAY_PROPERTIES: dict[str, Callable] = {
    "device_buffer": lambda x: x.addressable_data(0),
    "device_buffers": lambda x: [shard.data for shard in x.addressable_shards],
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
    for name, getter in _ARRAY_PROPERTIES.items():
        patches.set(ArrayImpl, name, property(_recorded(f"jax.Array.{name}", getter)))
    for name, method in {**_ARRAY_METHODS, **_OPERATIONS}.items():
        patches.set(ArrayImpl, name, _recorded(f"jax.Array.{name}", method))
    for name in _OPERATIONS:
        patches.set(jax.core.Tracer, name, vars(ArrayImpl)[name])
    # `x.device` was a method and is now a property, so the device answers the call.
    patches.set(jax.Device, "__call__", _recorded("jax.Device.__call__", lambda device: device))
    if PartitionSpec("x") != ("x",):
        _make_specs_equal_tuples(patches)


def _recorded(old_name: str, function: Callable) -> Callable:
    def method(*args: Any, **kwargs: Any) -> Any:
        usage.record(old_name)
        return function(*args, **kwargs)

    return method


def _make_specs_equal_tuples(patches: Patches) -> None:
    modern_equals = PartitionSpec.__eq__

    def equals(spec: PartitionSpec, other: object) -> bool:
        if isinstance(other, tuple) and not usage.is_modern(usage.caller()):
            usage.record("jax.sharding.PartitionSpec.__eq__")
            return tuple(spec) == other
        return modern_equals(spec, other)

    patches.set(PartitionSpec, "__eq__", equals)
