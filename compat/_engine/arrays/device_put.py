"""Stack one value per device into an array, each row going straight to its device."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding

from ..._jax import weakly_typed
from .results import row_per_device
from .shards import Device


def device_put_sharded(shards: Sequence[Any], devices: Sequence[Device]) -> Any:
    """Stack pytrees along a new leading dimension, with `shards[i]` on `devices[i]`."""
    if not isinstance(shards, Sequence):
        raise NotASequenceError(
            f"device_put_sharded needs a list or tuple of shards, but got {type(shards).__name__}. "
            "To split an array along its first dimension, pass list(array)."
        )
    if len(shards) != len(devices):
        raise ValueError(
            f"device_put_sharded got {len(shards)} shards for {len(devices)} devices. "
            "Give exactly one shard per device."
        )
    sharding = _row_per_device("device_put_sharded", devices)

    def stack(path: Any, *leaves: Any) -> jax.Array:
        rows = [_as_row(leaf, device) for leaf, device in zip(leaves, devices)]
        for place, row in enumerate(rows):
            if (row.shape, row.dtype) != (rows[0].shape, rows[0].dtype):
                where = jax.tree_util.keystr(path)
                raise ValueError(
                    "device_put_sharded needs shards of one shape and dtype, but "
                    f"shards[0]{where} is {rows[0].dtype}{list(rows[0].shape[1:])} and "
                    f"shards[{place}]{where} is {row.dtype}{list(row.shape[1:])}."
                )
        shape = (len(rows), *rows[0].shape[1:])
        stacked = jax.make_array_from_single_device_arrays(shape, sharding, rows)
        if all(getattr(row, "weak_type", False) for row in rows):
            # A stacked Python scalar must still give way to the dtype of what it meets.
            return weakly_typed(stacked)
        return stacked

    return jax.tree_util.tree_map_with_path(stack, *shards)


def device_put_replicated(x: Any, devices: Sequence[Device]) -> Any:
    """Give every leaf a new leading dimension, with one copy of `x` on each device."""
    _row_per_device("device_put_replicated", devices)
    return device_put_sharded([jax.tree.map(_detached, x)] * len(devices), devices)


def _detached(leaf: Any) -> Any:
    """A device may adopt NumPy's memory, or read it later, and the caller is free to refill it."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


class NotASequenceError(TypeError, ValueError):
    """Old releases raised first ValueError and later TypeError."""


def _row_per_device(caller: str, devices: Sequence[Device]) -> NamedSharding:
    if len(devices) == 0 or len(set(devices)) != len(devices):
        raise ValueError(f"{caller} needs one or more distinct devices, but got {devices}.")
    return row_per_device(devices)


def _as_row(leaf: Any, device: Device) -> jax.Array:
    if isinstance(leaf, np.ndarray):
        return jax.device_put(leaf[None], device)
    return jnp.expand_dims(jax.device_put(leaf, device), 0)
