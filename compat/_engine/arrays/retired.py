"""Types that have become other things, and one function that has no successor."""

from typing import Any, NoReturn

import jax
from jax.sharding import NamedSharding

from ..._jax import is_pmap_sharding
from .device_put import device_put_sharded
from .results import is_on_pmap_mesh

#: The old name of `NamedSharding`.
MeshPspecSharding = NamedSharding


class _ResultOfAParallelMap(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        if not isinstance(instance, jax.Array) or isinstance(instance, jax.core.Tracer):
            return False
        sharding = instance.sharding
        is_whole = isinstance(sharding, NamedSharding) and not any(sharding.spec)
        if is_whole and is_on_pmap_mesh(sharding):
            return False  # such as the mean of a result, which was a plain array
        if len(sharding.device_set) > 1:
            return True
        # A map over one device also returned this type, and old code that runs on a laptop
        # relies on the test to decide whether to drop the device dimension.
        if isinstance(sharding, NamedSharding):
            return bool(sharding.mesh.axis_names)
        return is_pmap_sharding(sharding)


class ShardedDeviceArray(metaclass=_ResultOfAParallelMap):
    """For `isinstance`: true of an array that is laid out over a mesh or several devices.

    `ShardedDeviceArray(aval, device_buffers)` stacks one buffer per device, as it did for pmap.
    """

    def __new__(cls, aval: Any, sharding_spec: Any, device_buffers: Any = None) -> Any:
        buffers = list(sharding_spec if device_buffers is None else device_buffers)
        shapes = {(len(buffers), *buffer.shape) for buffer in buffers}
        if shapes != {tuple(aval.shape)}:
            raise ValueError(
                f"ShardedDeviceArray can only stack one row per device, and {len(buffers)} buffers "
                f"of shapes {[buffer.shape for buffer in buffers]} do not stack to {aval.shape}. "
                "For other layouts use jax.make_array_from_single_device_arrays."
            )
        return device_put_sharded(buffers, [next(iter(buffer.devices())) for buffer in buffers])


def sharded_jit(*args: Any, **kwargs: Any) -> NoReturn:
    """Always raises NotImplementedError. Use `pjit` instead."""
    raise NotImplementedError(
        "sharded_jit is not supported. Use pjit, whose specs name mesh axes instead of counting "
        "partitions: in_parts=P(2, 1) becomes in_axis_resources=P('x', None) under a mesh whose "
        "axis 'x' has 2 devices."
    )
