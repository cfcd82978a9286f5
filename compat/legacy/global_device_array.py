"""The names of `jax.experimental.global_device_array`."""

from jax.sharding import PartitionSpec

from .._arrays import GlobalDeviceArray
from .._arrays.shards import (
    Device,
    Index,
    MeshAxes,
    Shape,
    Shard,
    get_shard_indices,
    get_shard_indices_replica_ids,
    get_shard_shape,
)

__all__ = [
    "Device",
    "GlobalDeviceArray",
    "Index",
    "MeshAxes",
    "PartitionSpec",
    "Shape",
    "Shard",
    "get_shard_indices",
    "get_shard_indices_replica_ids",
    "get_shard_shape",
]
