"""The removed array and sharding types."""

from .device_put import device_put_replicated, device_put_sharded
from .global_device_array import GlobalDeviceArray
from .positional_sharding import PositionalSharding
from .retired import MeshPspecSharding, ShardedDeviceArray, sharded_jit

__all__ = [
    "GlobalDeviceArray",
    "MeshPspecSharding",
    "PositionalSharding",
    "ShardedDeviceArray",
    "device_put_replicated",
    "device_put_sharded",
    "sharded_jit",
]
