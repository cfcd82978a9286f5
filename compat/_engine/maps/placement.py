"""Moves inputs to where a program needs them, as old calls did and `jit` does not."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from ... import _jax
from ..arrays.results import is_on_pmap_mesh
from ..resources import native_mesh


def place(x: Any, sharding: Sharding, donated: bool) -> Any:
    """`x` in a form that an executable accepts for that sharding."""
    if not _is_on_device(x):
        # The executable itself sends host data shard by shard.
        return x if sharding.is_fully_addressable else from_host(x, sharding)
    if x.sharding is sharding or _is_equivalent(x.sharding, sharding, x.ndim):
        return x
    if not sharding.is_fully_addressable and x.is_fully_addressable:
        return from_host(x, sharding)
    if x.sharding.shard_shape(x.shape) == sharding.shard_shape(x.shape):
        # Without a copy the two might share a buffer, and donation would take that from both.
        return jax.device_put(x.copy() if donated else x, sharding)
    if is_on_pmap_mesh(sharding) and x.sharding.num_devices > 1 and x.is_fully_addressable:
        return _cut_anew(x, sharding)
    return jax.device_put(x, sharding)


def _cut_anew(x: Any, sharding: Sharding) -> Any:
    """From one split to another, on the devices. `device_put` would go through the host."""
    if _devices(x.sharding) == _devices(sharding):
        return _resharder(sharding)(x)
    if not x.is_fully_replicated:
        x = _resharder(replicated_like(x.sharding))(x)
    return jax.device_put(x.addressable_data(0), sharding)


@functools.lru_cache(maxsize=256)
def _resharder(sharding: Sharding) -> Any:
    return jax.jit(lambda x: x, out_shardings=sharding)


def from_host(x: Any, sharding: Sharding) -> Any:
    """Each device gets its own part of a value that this process holds whole."""
    x = x if isinstance(x, jax.Array | np.ndarray) else jax.numpy.asarray(x)
    return jax.make_array_from_callback(x.shape, sharding, lambda index: x[index])


def with_padding(x: Any, dim: int, size: int, sharding: Any) -> Any:
    """Each device gets its own rows of `x`, and the last row again for each that is missing."""
    x = _on_host(x)

    def part(index: Any) -> np.ndarray:
        rows, real = range(size)[index[dim]], x[index]
        if rows.stop <= x.shape[dim]:
            return real
        twins = np.repeat(np.take(x, [-1], dim), len(rows) - real.shape[dim], dim)
        return np.concatenate([real, twins], dim)

    shape = (*x.shape[:dim], size, *x.shape[dim + 1 :])
    return jax.make_array_from_callback(shape, sharding, part)


def snapshot(x: Any, sharding: Sharding) -> Any:
    """Place a closed-over array so that it keeps its value, even if the user changes theirs."""
    if _is_on_device(x):
        return place(x, sharding, donated=False)
    x = _on_host(x)
    if not _is_cpu(sharding):
        return from_host(x, sharding).block_until_ready()
    # A CPU device adopts aligned memory in place of copying it, so replicas share our one copy.
    copies: dict[str, np.ndarray] = {}
    buffers = []
    for device, index in sharding.addressable_devices_indices_map(x.shape).items():
        if str(index) not in copies:
            copies[str(index)] = _aligned_copy(x[index])
        buffers.append(jax.device_put(copies[str(index)], device))
    return jax.make_array_from_single_device_arrays(x.shape, sharding, buffers)


def _is_cpu(sharding: Sharding) -> bool:
    return _devices(sharding)[0].platform == "cpu"


def _on_host(x: Any) -> np.ndarray:
    """In the dtype that JAX would give it."""
    x = np.asarray(x)
    return x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)


def _aligned_copy(x: np.ndarray, alignment: int = 64) -> np.ndarray:
    memory = np.empty(x.nbytes + alignment, np.uint8)
    copy = np.ndarray(x.shape, x.dtype, memory, -memory.ctypes.data % alignment)
    copy[...] = x
    return copy


def gather_strays(leaves: Sequence[Any], home: Sharding | None, donated: bool = False) -> list[Any]:
    """Bring arrays with no declared sharding onto one set of devices: `home`'s, or the widest."""
    committed = [x.sharding for x in leaves if _is_on_device(x) and _jax.is_committed(x)]
    if not committed:
        return list(leaves)
    home = home or max(committed, key=lambda sharding: len(sharding.device_set))
    return [
        _near(x, home, donated) if _is_on_device(x) and _jax.is_committed(x) else x for x in leaves
    ]


def _near(x: Any, home: Sharding, donated: bool) -> Any:
    current = x.sharding
    # A compiled program cannot take the kind of sharding that JAX's own pmap gave until 0.7.
    if _devices(current) != _devices(home) or _jax.is_pmap_sharding(current):
        return place(x, replicated_like(home), donated)
    if isinstance(current, NamedSharding) and _jax.has_explicit_axes(current.mesh):
        return jax.device_put(x, _on_mesh(current, native_mesh(current.mesh)))
    return x


def onto_explicit_mesh(x: Any, mesh: Mesh) -> Any:
    """A result in the form that code under `jax.set_mesh` can go on with."""
    current = getattr(x, "sharding", None)
    if isinstance(current, NamedSharding) and current.mesh == native_mesh(mesh):
        return jax.device_put(x, _on_mesh(current, mesh))
    return x


def _on_mesh(sharding: NamedSharding, mesh: Any) -> NamedSharding:
    return NamedSharding(mesh, sharding.spec)


def replicated_like(sharding: Sharding) -> Sharding:
    if isinstance(sharding, NamedSharding):
        return NamedSharding(native_mesh(sharding.mesh), PartitionSpec())  # type: ignore[arg-type]
    return NamedSharding(Mesh(np.array(_devices(sharding)), ("devices",)), PartitionSpec())


def on_backend(backend: str) -> Sharding:
    return _jax.on_device(jax.local_devices(backend=backend)[0])


def _is_on_device(x: Any) -> bool:
    return type(x) is _jax.ArrayImpl or isinstance(x, jax.Array)


@functools.lru_cache(maxsize=4096)
def _is_equivalent(current: Sharding, wanted: Sharding, rank: int) -> bool:
    if isinstance(current, NamedSharding) and _jax.has_explicit_axes(current.mesh):
        return False
    if isinstance(current, NamedSharding) or len(current.device_set) == 1:
        return current.device_set == wanted.device_set and current.is_equivalent_to(wanted, rank)
    return current == wanted


_devices = functools.lru_cache(maxsize=4096)(_jax.devices_in_order)
