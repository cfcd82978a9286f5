"""GlobalDeviceArray: the array type that spanned processes before jax.Array did."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .shards import (
    Device,
    Index,
    MeshAxes,
    Shape,
    Shard,
    as_named_sharding,
    bounds,
    get_shard_indices,
    get_shard_indices_replica_ids,
    get_shard_shape,
)


class BufferMismatchError(ValueError, AssertionError):
    """Buffers that do not make up the array. Old releases checked some of this by assertion."""


class GlobalDeviceArray:
    """An array laid out over a mesh, of which each process holds its own devices' blocks.

    It is a view of the `jax.Array` in `array`. As in old releases it has no arithmetic: pass it
    to `pjit` or `xmap`.
    """

    array: jax.Array
    mesh: Mesh
    mesh_axes: MeshAxes

    def __init__(
        self,
        global_shape: Shape,
        global_mesh: Mesh,
        mesh_axes: MeshAxes,
        device_buffers: Sequence[jax.Array],
    ) -> None:
        shape, buffers = tuple(global_shape), list(device_buffers)
        _check_buffers(buffers, global_mesh, get_shard_shape(shape, global_mesh, mesh_axes))
        sharding = as_named_sharding(shape, global_mesh, mesh_axes)
        self.array = jax.make_array_from_single_device_arrays(shape, sharding, buffers)
        self.mesh, self.mesh_axes = global_mesh, mesh_axes

    @classmethod
    def from_array(cls, array: jax.Array) -> "GlobalDeviceArray":
        """Wrap an array that has a NamedSharding, without copying it."""
        sharding = getattr(array, "sharding", None)
        if not isinstance(sharding, NamedSharding) or not isinstance(sharding.mesh, Mesh):
            raise TypeError(
                "GlobalDeviceArray.from_array needs an array laid out over a mesh, but got "
                f"{type(array).__name__} with sharding {sharding}. Place it first with "
                "jax.device_put(array, NamedSharding(mesh, spec))."
            )
        self = cls.__new__(cls)
        self.array, self.mesh, self.mesh_axes = array, sharding.mesh, sharding.spec
        return self

    @classmethod
    def from_callback(
        cls,
        global_shape: Shape,
        global_mesh: Mesh,
        mesh_axes: MeshAxes,
        data_callback: Callable[[Index], Any],
    ) -> "GlobalDeviceArray":
        """Build from `data_callback(index)`, called once per local device for its block."""
        # A lazy map, so that the host holds one block at a time.
        return cls.from_batched_callback(
            global_shape, global_mesh, mesh_axes, lambda indices: map(data_callback, indices)
        )

    @classmethod
    def from_batched_callback(
        cls,
        global_shape: Shape,
        global_mesh: Mesh,
        mesh_axes: MeshAxes,
        data_callback: Callable[[Sequence[Index]], Any],
    ) -> "GlobalDeviceArray":
        """Build from one call that gets every local device's index and returns their blocks."""
        indices = get_shard_indices(global_shape, global_mesh, mesh_axes)
        devices = global_mesh.local_devices
        blocks = iter(data_callback([indices[device] for device in devices]))
        buffers = [jax.device_put(block, device) for device, block in zip(devices, blocks)]
        # Surplus blocks go along so that the constructor reports them.
        return cls(global_shape, global_mesh, mesh_axes, [*buffers, *blocks])

    @classmethod
    def from_batched_callback_with_devices(
        cls,
        global_shape: Shape,
        global_mesh: Mesh,
        mesh_axes: MeshAxes,
        data_callback: Callable[[Sequence[tuple[Index, tuple[Device, ...]]]], Sequence[jax.Array]],
    ) -> "GlobalDeviceArray":
        """Build from one call that gets (index, devices) pairs and returns placed buffers."""
        indices = get_shard_indices(global_shape, global_mesh, mesh_axes)
        holders: dict[Hashable, list[Device]] = {}
        for device in global_mesh.local_devices:
            holders.setdefault(bounds(indices[device]), []).append(device)
        pairs = [(indices[devices[0]], tuple(devices)) for devices in holders.values()]
        order = {device: place for place, device in enumerate(global_mesh.local_devices)}
        buffers = sorted(data_callback(pairs), key=lambda buffer: order.get(_device_of(buffer), -1))
        return cls(global_shape, global_mesh, mesh_axes, buffers)

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def sharding(self) -> jax.sharding.Sharding:
        return self.array.sharding

    @property
    def is_fully_replicated(self) -> bool:
        return self.array.is_fully_replicated

    @property
    def global_shards(self) -> list[Shard]:
        """The shards of every device, in the order of the mesh."""
        data = {shard.device: shard.data for shard in self.array.addressable_shards}
        placement = get_shard_indices_replica_ids(self.shape, self.mesh, self.mesh_axes)
        return [
            Shard(device, index, replica_id, data.get(device))
            for device, (index, replica_id) in placement.items()
        ]

    @property
    def local_shards(self) -> list[Shard]:
        """The shards of this process's devices, in the order of `mesh.local_devices`."""
        return [shard for shard in self.global_shards if shard.data is not None]

    def local_data(self, index: int) -> jax.Array:
        """The block on `mesh.local_devices[index]`."""
        device = self.mesh.local_devices[index]
        return next(shard.data for shard in self.array.addressable_shards if shard.device == device)

    addressable_shards = local_shards
    addressable_data = local_data

    def block_until_ready(self) -> "GlobalDeviceArray":
        self.array.block_until_ready()
        return self

    def delete(self) -> None:
        self.array.delete()

    def is_deleted(self) -> bool:
        return self.array.is_deleted()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        value = np.asarray(self.array, dtype)
        return value.copy() if copy else value

    @property
    def _value(self) -> np.ndarray:
        """Private, but old code read the whole array through it."""
        return np.asarray(self)

    def __eq__(self, other: object) -> NoReturn:
        raise NotImplementedError(
            "A GlobalDeviceArray cannot be compared with ==. Compare inside pjit, or compare the "
            "jax.Array in its `array` attribute."
        )

    def __str__(self) -> str:
        return f"GlobalDeviceArray(shape={self.shape}, dtype={self.dtype})"

    def __repr__(self) -> str:
        return (
            f"GlobalDeviceArray(shape={self.shape}, dtype={self.dtype}, "
            f"global_mesh_shape={dict(self.mesh.shape)}, mesh_axes={self.mesh_axes})"
        )


def as_result(array: jax.Array) -> GlobalDeviceArray:
    """As the maps returned it: `mesh_axes` ends with the last dimension that is split."""
    result = GlobalDeviceArray.from_array(array)
    entries = list(result.mesh_axes)
    while entries and entries[-1] in (None, ()):
        entries.pop()
    result.mesh_axes = PartitionSpec(*entries)
    return result


def _device_of(buffer: Any) -> Device | None:
    """The one device that holds `buffer`, if there is exactly one."""
    devices = buffer.devices() if isinstance(buffer, jax.Array) else ()
    return next(iter(devices)) if len(devices) == 1 else None


def _check_buffers(buffers: list[jax.Array], mesh: Mesh, shard_shape: Shape) -> None:
    devices = mesh.local_devices
    if len(buffers) != len(devices):
        raise BufferMismatchError(
            f"GlobalDeviceArray got {len(buffers)} blocks, but this process has {len(devices)} "
            "devices in the mesh. Give one block for each of mesh.local_devices."
        )
    for place, (buffer, device) in enumerate(zip(buffers, devices)):
        if _device_of(buffer) != device:
            raise BufferMismatchError(
                f"device_buffers[{place}] must be on {device}, as the buffers follow the order of "
                "mesh.local_devices. Place each block with jax.device_put(block, device)."
            )
        if buffer.shape != shard_shape or buffer.dtype != buffers[0].dtype:
            raise BufferMismatchError(
                f"The block for {device} has shape {buffer.shape} and dtype {buffer.dtype}, but "
                f"each block must have shape {shard_shape} and the same dtype "
                f"({buffers[0].dtype} in the first)."
            )
