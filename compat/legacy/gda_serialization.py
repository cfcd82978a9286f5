"""`jax.experimental.gda_serialization.serialization`, on today's `array_serialization`.

It needs TensorStore. A mesh and a `PartitionSpec` may stand where a sharding stands now.
"""

import asyncio
import importlib
from collections.abc import Sequence
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding

from .._settings import settings
from ..global_device_array import GlobalDeviceArray

__all__ = ["async_deserialize", "async_serialize", "run_deserialization", "run_serialization"]


def _today() -> Any:
    return importlib.import_module("jax.experimental.array_serialization.serialization")


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if name == "GlobalAsyncCheckpointManager":
        globals()[name] = _manager_class()
        return globals()[name]
    return getattr(_today(), name)


def _as_array(array: Any) -> Any:
    if not isinstance(array, GlobalDeviceArray):
        return array
    buffers = [shard.data for shard in array.local_shards]
    return jax.make_array_from_single_device_arrays(array.shape, array.sharding, buffers)  # type: ignore[arg-type]


def _get_metadata(arr: Any) -> dict:
    """Old callers expect a dtype here, and old readers gzip."""
    dtype = "bfloat16" if arr.dtype.name == "bfloat16" else arr.dtype.str
    chunks = [max(1, size) for size in arr.sharding.shard_shape(arr.shape)]
    return {"compressor": {"id": "gzip"}, "shape": arr.shape, "chunks": chunks, "dtype": dtype}


async def async_serialize(arr_inp: Any, tensorstore_spec: Any, *args: Any, **kwargs: Any) -> Any:
    """Write a `GlobalDeviceArray` or a `jax.Array`."""
    return await _today().async_serialize(_as_array(arr_inp), tensorstore_spec, *args, **kwargs)


async def async_deserialize(where: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Read an array. With a mesh, it is a `GlobalDeviceArray` unless `jax_array` is set."""
    if not isinstance(where, Mesh):
        return await _today().async_deserialize(where, *args, **kwargs)
    spec, *others = args
    array = await _today().async_deserialize(NamedSharding(where, spec), *others, **kwargs)
    return array if settings.jax_array else GlobalDeviceArray.from_array(array)


def run_serialization(arrays: Sequence, tensorstore_specs: Sequence) -> None:
    """Write each array, and wait."""
    _run(map(async_serialize, arrays, tensorstore_specs))


def run_deserialization(places: Sequence, /, *args: Any, **kwargs: Any) -> list:
    """Read an array for each mesh or sharding, and wait."""
    if not any(isinstance(place, Mesh) for place in places):
        return _today().run_deserialization(places, *args, **kwargs)
    specs, *others = args
    shardings = [NamedSharding(mesh, spec) for mesh, spec in zip(places, specs, strict=True)]
    arrays = _today().run_deserialization(shardings, *others, **kwargs)
    return arrays if settings.jax_array else [*map(GlobalDeviceArray.from_array, arrays)]


def _run(coroutines: Any) -> None:
    async def together() -> None:
        await asyncio.gather(*coroutines)

    asyncio.run(together())


def _manager_class() -> type:
    class GlobalAsyncCheckpointManager(_today().GlobalAsyncCheckpointManager):  # type: ignore[misc]
        def serialize(self, arrays: Sequence, *args: Any, **kwargs: Any) -> Any:
            return super().serialize([*map(_as_array, arrays)], *args, **kwargs)

        def deserialize(self, *args: Any, **kwargs: Any) -> list:
            self.wait_until_finished()
            return run_deserialization(*args, **kwargs)

    return GlobalAsyncCheckpointManager
