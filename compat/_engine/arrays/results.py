"""Tells the results of the old maps from other arrays, and reads them as they were read then.

They were one buffer for each device, so a row cost nothing, and none of them was tied to its
devices. The runner brings that back with these functions.
"""

import contextlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ... import _jax

#: The first mesh axis of pmap, `device_put_sharded` and `device_put_replicated`. JAX hands it on
#: to what is computed from their results, which were just as free to move.
PMAP_AXIS = "pmap_rows"


def row_per_device(devices: Sequence[Any], dim: int | None = 0) -> NamedSharding:
    spec = PartitionSpec() if dim is None else PartitionSpec(*[None] * dim, PMAP_AXIS)
    return NamedSharding(Mesh(np.array(devices), (PMAP_AXIS,)), spec)


def is_on_pmap_mesh(sharding: Any) -> bool:
    return type(sharding) is NamedSharding and PMAP_AXIS in sharding.mesh.axis_names


def marked(result: Any) -> Any:
    """xmap and soft_pmap run on meshes that other arrays may have, so each result gets a mark."""
    for x in jax.tree.leaves(result):
        if type(x) is _jax.ArrayImpl:
            x._compat_from_map = True
    return result


def is_map_result(x: Any) -> bool:
    sharding = getattr(x, "sharding", None)
    is_marked = hasattr(x, "_compat_from_map")
    return is_on_pmap_mesh(sharding) or is_marked or _jax.is_pmap_sharding(sharding)


def row(x: Any, index: int) -> Any:
    """`x[index]`, from the one device that holds it; None if none does."""
    homes = _homes_of_rows(x.sharding, x.shape)
    if homes is None or not -len(x) <= index < len(x) or x.is_deleted():
        return None
    block, slot = divmod(index % len(x), len(x) // len(homes))
    return _row_of_buffer(x, homes[block], slot)


def buffers(x: Any) -> list[Any]:
    """Each device's part. Under pmap, it lacked the mapped dimension."""
    dim = unstacked_dimension(x)
    if dim == 0:
        return [_row_of_buffer(x, place, 0) for place in range(len(_jax.buffers_of(x)))]
    parts = [shard.data for shard in x.addressable_shards]
    if dim is None or parts[0].ndim < x.ndim:
        return parts
    return [_jax.uncommitted(part.squeeze(dim)) for part in parts]


def unstacked_dimension(x: Any) -> int | None:
    """The dimension of which each device holds one row, if `x` is laid out as by pmap."""
    if _jax.is_pmap_sharding(x.sharding):
        return _jax.dimension_split_by_pmap(x.sharding)
    if not is_on_pmap_mesh(x.sharding) or PMAP_AXIS not in tuple(x.sharding.spec):
        return None
    dim = tuple(x.sharding.spec).index(PMAP_AXIS)
    return dim if x.sharding.shard_shape(x.shape)[dim] == 1 else None


def released(x: Any) -> Any:
    """The whole of `x` on one device, and free to go wherever a computation runs."""
    if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key):
        data = released(jax.random.key_data(x))
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(x))
    if x.is_fully_replicated:
        return _jax.uncommitted(x.addressable_data(0), x.weak_type)
    return _jax.adopt(np.asarray(x), x.addressable_data(0), x.weak_type)


@lru_cache(maxsize=4096)
def _homes_of_rows(sharding: Any, shape: tuple[int, ...]) -> list[int] | None:
    """For each run of whole rows, the place of the first device that holds it."""
    if not shape or 0 in shape or not sharding.is_fully_addressable:
        return None
    if _jax.is_pmap_sharding(sharding):
        has_one_each = (
            _jax.dimension_split_by_pmap(sharding) == 0 and sharding.num_devices == shape[0]
        )
        return list(range(shape[0])) if has_one_each else None
    if sharding.shard_shape(shape)[1:] != shape[1:]:
        return None
    indices = sharding.devices_indices_map(shape)
    homes: dict[int, int] = {}
    for place, device in enumerate(_jax.devices_in_order(sharding)):
        homes.setdefault(indices[device][0].start or 0, place)
    return [homes[start] for start in sorted(homes)]


def _row_of_buffer(x: Any, place: int, slot: int) -> Any:
    buffer = _jax.buffers_of(x)[place]
    if buffer.ndim < x.ndim:  # JAX's own pmap once stored them so
        return _jax.uncommitted(buffer, x.weak_type)
    if _is_cpu(buffer) and buffer.is_ready():
        # NumPy views the buffer, and the device adopts the view: nothing is copied or run.
        return _jax.adopt(np.asarray(buffer)[slot, ...], buffer, x.weak_type)
    with contextlib.nullcontext() if _jax.at_top_level() else jax.ensure_compile_time_eval():
        return _jax.uncommitted(_take_row(buffer, slot), x.weak_type)


def _is_cpu(buffer: Any) -> bool:
    return buffer.platform() == "cpu"


@jax.jit
def _take_row(buffer: Any, slot: Any) -> Any:
    return lax.dynamic_index_in_dim(buffer, slot, keepdims=False)
