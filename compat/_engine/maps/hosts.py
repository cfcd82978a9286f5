"""Host-local shapes: before JAX 0.4.1, each process passed and received only its own slice."""

import math
from typing import Any

import jax
from jax.sharding import NamedSharding, Sharding

from ..._settings import settings
from ..arrays.global_device_array import as_result
from ..lowering.jaxprs import struct
from . import placement
from .call import Call
from .shardings import parts_of


def host_local_leaves(call: Call) -> tuple[bool, ...] | None:
    """Which leaves are this process's slice; None if the call is global throughout."""
    local = tuple(
        given is x and getattr(getattr(x, "sharding", None), "is_fully_addressable", True)
        for given, x in zip(call.given, call.leaves)
    )
    is_local = all(local) if settings.uses_jax_array is None else not settings.uses_jax_array
    return local if is_local else None


def hosts_along(mesh: Any, axes: Any) -> int:
    """Into how many processes' parts these mesh axes cut a dimension."""
    axes = () if axes is None else axes if isinstance(axes, tuple) else (axes,)
    return math.prod(mesh.shape[axis] // mesh.local_mesh.shape[axis] for axis in axes)


def global_aval(local: jax.ShapeDtypeStruct, sharding: NamedSharding) -> jax.ShapeDtypeStruct:
    shape = list(local.shape)
    for dim, axes in zip(range(len(shape)), sharding.spec):
        shape[dim] *= hosts_along(sharding.mesh, axes)
    return struct(local, shape)


def to_global(x: Any, shape: tuple[int, ...], sharding: Any, donated: bool) -> Any:
    """View this process's slice as part of a global array."""
    local = _local_sharding(sharding)
    x = placement.place(x, local, donated)
    return _regroup(x if isinstance(x, jax.Array) else jax.device_put(x, local), shape, sharding)


def local_shape(shape: tuple[int, ...], sharding: NamedSharding) -> tuple[int, ...]:
    local, sizes = _local_sharding(sharding), list(sharding.shard_shape(shape))
    for dim, axes in enumerate(sharding.spec):
        sizes[dim] *= parts_of(local, axes)
    return tuple(sizes)


def to_local(x: Any) -> Any:
    if x.is_fully_addressable:
        return x
    return _regroup(x, local_shape(x.shape, x.sharding), _local_sharding(x.sharding))


def deliver(result: Any, call: Call) -> Any:
    """Results in the form that the old release gave them."""
    if settings.output_gda:
        return jax.tree.map(_as_gda, result)
    return result if call.host_local is None else jax.tree.map(to_local, result)


def _as_gda(x: Any) -> Any:
    return as_result(x) if isinstance(x.sharding, NamedSharding) else x


def _local_sharding(sharding: Any) -> NamedSharding:
    return NamedSharding(sharding.mesh.local_mesh, sharding.spec)


def _regroup(x: Any, shape: tuple[int, ...], sharding: Sharding) -> Any:
    """The same device buffers as another array."""
    buffers = [shard.data for shard in x.addressable_shards]
    return jax.make_array_from_single_device_arrays(shape, sharding, buffers)
