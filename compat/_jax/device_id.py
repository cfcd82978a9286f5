"""A primitive that gives the id of the device that runs it, for callbacks that ask.

Our maps replace it as they rewrite a body. What is lowered here stood in JAX's own pmap, or in
no map at all.
"""

import inspect
import sys
from collections.abc import Sequence
from traceback import walk_stack
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jaxlib.mlir.dialects import stablehlo

from .private import lookup, require
from .tracing import ShapedArray

_device_id_p = Primitive("compat_device_id")
_replica_p = Primitive("compat_replica")


def running_device_id(outside_maps: int) -> Any:
    return _device_id_p.bind(outside_maps=outside_maps, axes=())


def _lower(context: Any, *, outside_maps: int, axes: tuple) -> Any:
    kind = type(context.module_context.axis_context).__name__
    if kind == "SPMDAxisContext":
        raise NotImplementedError(
            "A callback inside shard_map, or the pmap of JAX 0.8 and later, cannot be told its "
            "device. Use compat.pmap, or pass jax.lax.axis_index(name) as part of its argument."
        )

    def device_id() -> Any:
        if kind != "ReplicaAxisContext":
            return jnp.int32(outside_maps)
        ids = np.array([device.id for device in _devices_of_native_pmap()], np.int32)
        return jnp.asarray(ids)[_replica_p.bind()]

    return mlir.lower_fun(device_id, multiple_results=False)(context)


def _devices_of_native_pmap() -> Sequence[Any]:
    """A lowering rule is not told them, so ask the function that is lowering the pmap."""
    lower = lookup("interpreters.pxla:lower_parallel_callable", "a callback's device in jax.pmap")
    require(lower)
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code is inspect.unwrap(lower).__code__:
            if (given := frame.f_locals["devices"]) is not None:
                return given
            break
    return [d for process in range(jax.process_count()) for d in jax.local_devices(process)]


_device_id_p.def_impl(lambda outside_maps, axes: jnp.int32(outside_maps))
_device_id_p.def_abstract_eval(lambda **params: ShapedArray((), np.dtype("int32")))
mlir.register_lowering(_device_id_p, _lower)

_replica_p.def_abstract_eval(lambda: ShapedArray((), np.dtype("uint32")))
mlir.register_lowering(_replica_p, lambda context: [stablehlo.replica_id()])
