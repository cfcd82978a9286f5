"""The names of the old `jax.experimental.global_device_array` module."""

from ._engine.arrays.global_device_array import GlobalDeviceArray
from ._engine.arrays.shards import (
    Device,
    Index,
    MeshAxes,
    Shape,
    Shard,
    bounds,
    get_shard_indices,
    get_shard_indices_replica_ids,
    get_shard_shape,
)

__all__ = [
    "Device",
    "GlobalDeviceArray",
    "Index",
    "MeshAxes",
    "Shape",
    "Shard",
    "get_shard_indices",
    "get_shard_indices_replica_ids",
    "get_shard_shape",
]


def _hashed_index(index: Index) -> int:
    """Private even then, but input pipelines imported it to group devices by block."""
    return hash(bounds(index))
