"""Host-local shapes: before JAX 0.4.1, each process passed and received only its own slice."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding, Sharding

from .. import _seam
from .._arrays.global_device_array import as_result
from .._lowering.jaxprs import struct
from .._settings import settings
from . import placement
from .call import Call
from .call_plan import CallPlan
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


def deliver(result: Any, call: Call) -> Any:
    """Results in the form that the old release gave them."""
    if settings.output_gda:
        return jax.tree.map(_as_gda, result)
    return result if call.host_local is None else jax.tree.map(_to_local, result)


def run_traced(
    function: Callable[..., Any], plan: CallPlan, lifted: Sequence[Any], leaves: Sequence[Any]
) -> Any:
    """Under an eager grad or vmap, take and give this process's slices. Only pmap does."""
    in_specs, out_specs = (
        [sharding.spec for sharding in side.shardings]  # type: ignore[union-attr]
        for side in (plan.arguments, plan.results)
    )
    whole = [*lifted, *(x for x, spec in zip(leaves, in_specs) if not any(spec))]
    if any(isinstance(x, _seam.Tracer) for x in whole) or not all(map(any, out_specs)):
        # Its gradient was a sum over one process's rows, and would now be over all.
        raise NotImplementedError(
            f"{plan.title} spans several processes, so it can be transformed only in mapped "
            "arguments and results. Take the gradient inside it, or give each row a copy."
        )
    leaves = multihost_utils.host_local_array_to_global_array(list(leaves), plan.mesh, in_specs)
    results = jax.tree.leaves(function(lifted, leaves))
    results = multihost_utils.global_array_to_host_local_array(results, plan.mesh, out_specs)
    return plan.results.tree.unflatten(results)


def _as_gda(x: Any) -> Any:
    return as_result(x) if isinstance(x.sharding, NamedSharding) else x


def _to_local(x: Any) -> Any:
    if x.is_fully_addressable:
        return x
    sharding = x.sharding
    local, shape = _local_sharding(sharding), list(sharding.shard_shape(x.shape))
    for dim, axes in enumerate(sharding.spec):
        shape[dim] *= parts_of(local, axes)
    return _regroup(x, tuple(shape), local)


def _local_sharding(sharding: Any) -> NamedSharding:
    return NamedSharding(sharding.mesh.local_mesh, sharding.spec)


def _regroup(x: Any, shape: tuple[int, ...], sharding: Sharding) -> Any:
    """The same device buffers as another array."""
    buffers = [shard.data for shard in x.addressable_shards]
    return jax.make_array_from_single_device_arrays(shape, sharding, buffers)
