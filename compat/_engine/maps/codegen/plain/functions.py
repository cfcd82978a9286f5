"""Removed functions, and functions whose results have changed."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from .meshes import _WRITTEN_FOR


def released(tree: Any) -> Any:
    """Arrays on different devices cannot meet. This frees them of theirs, by way of the host."""
    is_tied = lambda x: isinstance(x, jax.Array) and not isinstance(x, jax.core.Tracer)
    if not any(is_tied(x) and x.committed for x in jax.tree.leaves(tree)):
        return tree
    return jax.tree.map(lambda x: _from_host(x) if is_tied(x) and x.committed else x, tree)


def _from_host(x: Any, index: Any = ...) -> Any:
    if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key):
        data = _from_host(jax.random.key_data(x), index)
        return jax.random.wrap_key_data(data, impl=jax.random.key_impl(x))
    values = np.asarray(x)[index]
    if x.weak_type and values.ndim:  # an update keeps the weak type of the array that it updates
        return jnp.full(values.shape, values.dtype.type(0).item()).at[...].set(values)
    return jax.device_put(values.item() if x.weak_type else values)


def row_of(x: Any, index: Any) -> Any:
    """`x[index]`. A row of a map's result comes from its own device, and can meet any array."""
    is_array = isinstance(x, jax.Array) and not isinstance(x, jax.core.Tracer)
    if is_array and x.ndim and type(index) is int and -len(x) <= index < len(x):
        for shard in x.addressable_shards:
            rows = range(len(x))[shard.index[0]]
            if index % len(x) in rows and shard.data.shape[1:] == x.shape[1:]:
                return _from_host(shard.data, rows.index(index % len(x)))
    return x[index]


def device_put_sharded(shards: Sequence, devices: Sequence) -> Any:
    """Stacks pytrees along a new first dimension, with one on each device."""
    sharding = NamedSharding(Mesh(np.array(devices), ("devices",)), P("devices"))

    def stack(*parts: Any) -> Any:
        rows = [jax.device_put(x, device)[None] for x, device in zip(parts, devices, strict=True)]
        # A Python number must go on giving way to other dtypes.
        if getattr(rows[0], "weak_type", False):
            return jax.device_put(jnp.stack([_from_host(row, 0) for row in rows]), sharding)
        shape = len(rows), *rows[0].shape[1:]
        return jax.make_array_from_single_device_arrays(shape, sharding, rows)

    return jax.tree.map(stack, *shards)


def device_put_replicated(x: Any, devices: Sequence) -> Any:
    return device_put_sharded([x] * len(devices), devices)


def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    """`jnp.take` with `mode="clip"`, where a negative index still counts from the end."""
    a, indices = jnp.asarray(a), jnp.asarray(indices).astype(int)
    a, axis = (a.ravel(), 0) if axis is None else (a, axis % a.ndim)
    if _WRITTEN_FOR < (0, 2, 22):  # an element that is read by clamping got no gradient
        return a[(slice(None),) * axis + (indices,)]
    return jnp.take(a, jnp.where(indices < 0, indices + a.shape[axis], indices), axis, mode="clip")


def take_from(a: Any, *args: Any, **kwargs: Any) -> Any:
    """`a.take(...)`. The same line may also meet a NumPy array, or anything else."""
    return take(a, *args, **kwargs) if isinstance(a, jax.Array) else a.take(*args, **kwargs)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    """`jnp.take_along_axis`, which clamps an index that is out of range, without a gradient."""
    arr, indices = jnp.asarray(arr), jnp.asarray(indices).astype(int)
    size = arr.size if axis is None else arr.shape[axis]
    counted = jnp.where(indices < 0, indices + size, indices)
    clamped = jnp.clip(counted, 0, size - 1)
    values = jnp.take_along_axis(arr, clamped, axis)
    return jnp.where(counted == clamped, values, jax.lax.stop_gradient(values))


def isscalar(element: Any) -> bool:
    """`jnp.isscalar`, where an array without axes counts only if it is weakly typed."""
    is_weak = isinstance(element, jax.Array) and element.aval.weak_type  # type: ignore[attr-defined]
    return np.isscalar(element) or (is_weak and not element.ndim)


def process_allgather(in_tree: Any, tiled: bool = False) -> Any:
    """That of `multihost_utils`, with the shapes that it gave for any number of processes."""

    def gather(x: Any) -> Any:
        is_global = isinstance(x, jax.Array) and not x.is_fully_addressable
        if jax.process_count() > 1 or _WRITTEN_FOR >= (0, 5, 0):
            return multihost_utils.process_allgather(x, tiled=tiled or is_global)
        if _WRITTEN_FOR >= (0, 4, 3):
            return multihost_utils.process_allgather(x, tiled=True)
        x = np.asarray(jnp.asarray(x))
        return x if tiled and x.ndim else x[None]

    return jax.tree.map(gather, in_tree)


def tree_map(f: Callable, tree: Any, *rest: Any, is_leaf: Callable | None = None) -> Any:
    """`jax.tree.map`, where a None in the first tree matches anything in the others."""
    counts = lambda x: is_leaf is not None and is_leaf(x)
    each = lambda x, *others: f(x, *others) if x is not None or counts(x) else None
    return jax.tree.map(each, tree, *rest, is_leaf=lambda x: x is None or counts(x))


def _updated(method: str, x: Any, idx: Any, y: Any, *flags: bool, **options: bool) -> Any:
    x, options = (
        jnp.asarray(x),
        dict(zip(["indices_are_sorted", "unique_indices"], flags), **options),
    )
    return getattr(x.astype(jnp.result_type(x, y)).at[idx], method)(y, **options).astype(x.dtype)


def index_update(*args: Any, **kwargs: Any) -> Any:
    return _updated("set", *args, **kwargs)


def index_add(*args: Any, **kwargs: Any) -> Any:
    return _updated("add", *args, **kwargs)


def with_list_state(optimizer: Any) -> Any:
    """An Optax chain whose state is a list, as before Optax 0.0.91."""

    def update(*args: Any, **kwargs: Any) -> tuple:
        updates, state = optimizer.update(*args, **kwargs)
        return updates, list(state)

    return optimizer._replace(init=lambda params: list(optimizer.init(params)), update=update)
