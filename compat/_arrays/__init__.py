"""The removed array and sharding types."""

from .device_put import device_put_replicated, device_put_sharded
from .global_device_array import GlobalDeviceArray

__all__ = ["GlobalDeviceArray", "device_put_replicated", "device_put_sharded"]
