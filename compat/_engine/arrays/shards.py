"""Which block of a global array each device of a mesh holds."""

import collections
import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

#: For annotations: a `jax.Device`.
Device = Any
#: For annotations: the shape of an array.
Shape = tuple[int, ...]
#: For annotations: the slices that pick one block of an array.
Index = tuple[slice, ...]
#: Per dimension: None, a mesh axis, or several. The first releases took any sequence.
MeshAxes = PartitionSpec | Sequence[Any]


@dataclasses.dataclass(frozen=True)
class Shard:
    """One device's block of a GlobalDeviceArray. `data` is None on another process's device."""

    device: Device
    index: Index
    replica_id: int
    data: jax.Array | None = None


def get_shard_shape(global_shape: Shape, global_mesh: Mesh, mesh_axes: MeshAxes) -> Shape:
    """The shape of each device's block."""
    shape = []
    splits = _axes_by_dimension(global_shape, global_mesh, mesh_axes)
    for dimension, (size, axes) in enumerate(zip(global_shape, splits)):
        blocks = math.prod(global_mesh.shape[axis] for axis in axes)
        if size % blocks:
            raise ValueError(
                f"Dimension {dimension} of shape {tuple(global_shape)} has size {size}, which the "
                f"{blocks} devices along mesh axes {axes} do not divide. Pad the array, or split "
                "it over fewer devices."
            )
        shape.append(size // blocks)
    return tuple(shape)


def get_shard_indices(
    global_shape: Shape, global_mesh: Mesh, mesh_axes: MeshAxes
) -> dict[Device, Index]:
    """Each device's slices of the global array, in the order of the mesh."""
    get_shard_shape(global_shape, global_mesh, mesh_axes)  # For its clearer errors.
    sharding = as_named_sharding(global_shape, global_mesh, mesh_axes)
    return dict(sharding.devices_indices_map(tuple(global_shape)))


def get_shard_indices_replica_ids(
    global_shape: Shape, global_mesh: Mesh, mesh_axes: MeshAxes
) -> dict[Device, tuple[Index, int]]:
    """Each device's slices, and how many earlier devices of the mesh hold the same block."""
    holders: collections.Counter[Hashable] = collections.Counter()
    placement = {}
    for device, index in get_shard_indices(global_shape, global_mesh, mesh_axes).items():
        placement[device] = index, holders[bounds(index)]
        holders[bounds(index)] += 1
    return placement


def bounds(index: Index) -> Hashable:
    """An index as a dictionary key: slices are not hashable before Python 3.12."""
    return tuple((part.start, part.stop) for part in index)


def as_named_sharding(shape: Shape, mesh: Mesh, mesh_axes: MeshAxes) -> NamedSharding:
    """The sharding that modern JAX takes for any old spelling of `mesh_axes`."""
    splits = _axes_by_dimension(shape, mesh, mesh_axes)[: len(mesh_axes)]
    entries = (axes[0] if len(axes) == 1 else axes or None for axes in splits)
    return NamedSharding(mesh, PartitionSpec(*entries))


def axes_in(entry: Any) -> tuple[Hashable, ...]:
    """The mesh axes that one entry of a spec names: None, one axis, or several."""
    if entry is None:
        return ()
    return tuple(entry) if isinstance(entry, tuple | list) else (entry,)


def _axes_by_dimension(shape: Shape, mesh: Mesh, mesh_axes: MeshAxes) -> list[tuple[Hashable, ...]]:
    splits = list(map(axes_in, mesh_axes))
    if any(splits[len(shape) :]):
        raise ValueError(
            f"mesh_axes {mesh_axes} describes {len(splits)} dimensions, but shape "
            f"{tuple(shape)} has only {len(shape)}."
        )
    used = [axis for axes in splits for axis in axes]
    for axis in used:
        if axis not in mesh.shape:
            raise ValueError(
                f"mesh_axes {mesh_axes} names {axis!r}, but the mesh has only {mesh.axis_names}."
            )
        if used.count(axis) > 1:
            raise ValueError(f"mesh_axes {mesh_axes} uses mesh axis {axis!r} more than once.")
    return (splits + [()] * len(shape))[: len(shape)]
