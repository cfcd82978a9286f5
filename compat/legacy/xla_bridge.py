"""The part of `jax.lib.xla_bridge` that programs used to find their devices."""

from jax import (
    default_backend,
    device_count,
    devices,
    local_device_count,
    local_devices,
    process_count,
    process_index,
)
from jax.extend.backend import backends, get_backend

#: The old name of `process_index`.
host_id = process_index
#: The old name of `process_count`.
host_count = process_count

__all__ = [
    "backends",
    "default_backend",
    "device_count",
    "devices",
    "get_backend",
    "host_count",
    "host_id",
    "local_device_count",
    "local_devices",
    "process_count",
    "process_index",
]
