"""`multihost_utils`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._engine.arrays import GlobalDeviceArray
from ..._engine.arrays.results import is_on_pmap_mesh
from ..patcher import UNCHANGED, Patcher, wrapping


def _spans_processes(x: Any) -> bool:
    return isinstance(x, jax.Array) and not x.is_fully_addressable


def _in_device_dtype(x: Any) -> np.ndarray:
    x = np.asarray(x)
    return x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)


@wrapping
def allgather_through_devices(today: Callable, in_tree: Any, tiled: bool = False) -> Any:
    def gather(x: Any) -> Any:
        if isinstance(x, GlobalDeviceArray):
            return today(x.array, tiled=True)
        if jax.process_count() > 1:
            return today(x, tiled=tiled)
        x = _in_device_dtype(x)
        return x if tiled and x.ndim else x[None]

    return jax.tree.map(gather, in_tree)


@wrapping
def allgather_in_one_process(today: Callable, in_tree: Any, tiled: bool = False) -> Any:
    return UNCHANGED if tiled or jax.process_count() > 1 else today(in_tree, tiled=True)


@wrapping
def allgather_of_global_arrays(today: Callable, in_tree: Any, tiled: bool = False) -> Any:
    if tiled or not any(map(_spans_processes, jax.tree.leaves(in_tree))):
        return UNCHANGED
    return jax.tree.map(lambda x: today(x, tiled=_spans_processes(x)), in_tree)


def broadcast_through_devices(patcher: Patcher) -> None:
    def as_summed(x: np.ndarray) -> np.ndarray:
        if x.dtype.kind in "OSU":  # which no device takes, so nothing depends on its old form
            return x
        return x.astype("int32") if x.dtype == bool else _in_device_dtype(x)

    def broadcast(today: Callable, *args: Any, **kwargs: Any) -> Any:
        return jax.tree.map(as_summed, today(*args, **kwargs))

    patcher.wrap(broadcast)


def broadcast_as_a_sum(patcher: Patcher, in_one_process: bool) -> None:
    def widened(x: np.ndarray) -> np.ndarray:
        return x.astype(jax.eval_shape(jnp.sum, x).dtype) if x.dtype.kind in "biu" else x

    def broadcast(today: Callable, *args: Any, **kwargs: Any) -> Any:
        if (jax.process_count() == 1) != in_one_process:
            return UNCHANGED
        return jax.tree.map(widened, today(*args, **kwargs))

    patcher.wrap(broadcast)


def broadcast_widens_in_one_process(patcher: Patcher) -> None:
    broadcast_as_a_sum(patcher, in_one_process=True)


def broadcast_widens_across_processes(patcher: Patcher) -> None:
    broadcast_as_a_sum(patcher, in_one_process=False)


def any_host_local_input(patcher: Patcher) -> None:
    def is_refused(x: Any) -> bool:
        if isinstance(x, jax.core.Tracer) or _spans_processes(x):
            return False
        return isinstance(x, int | float | complex) or is_on_pmap_mesh(getattr(x, "sharding", None))

    def to_global(today: Callable, local_inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not any(map(is_refused, jax.tree.leaves(local_inputs))):
            return UNCHANGED
        on_host = jax.tree.map(lambda x: _in_device_dtype(x) if is_refused(x) else x, local_inputs)
        return today(on_host, *args, **kwargs)

    patcher.wrap(to_global)
