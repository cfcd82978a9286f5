"""pmap as it was, and the arrays that the maps returned."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding
from packaging.version import Version

from ... import _seam, _usage
from ..._arrays import device_put_replicated, device_put_sharded, results
from ..._arrays.shards import Shard
from ..._errors import DonatedError
from ..._lowering.jaxprs import close, inner_jaxprs
from ..._maps import pmap
from ..._moves.changes.pmap import REBUILT
from ...legacy.pmap_types import PmapSharding
from .restoration import UNCHANGED, Restoration

#: Programs that span devices must reach them all in one order, or they wait for one another.
_launching = threading.RLock()
_patched: set[str] = set()


def old_pmap(restoration: Restoration) -> None:
    for function in (pmap, device_put_sharded, device_put_replicated):
        restoration.patches.set(jax, function.__name__, _recorded(restoration, function))
    restoration.patches.set(jax.sharding, "PmapSharding", PmapSharding)
    restoration.patches.set(NamedSharding, "devices", property(_devices_of_pmap_sharding))


def old_pmap_before_the_rebuild(restoration: Restoration) -> None:
    """From the rebuild on, its own rows do the same."""
    if REBUILT.held_in(Version(jax.__version__)):
        old_pmap(restoration)
        old_results(restoration)


def _devices_of_pmap_sharding(sharding: NamedSharding) -> np.ndarray:
    if not results.is_on_pmap_mesh(sharding):
        raise AttributeError("'NamedSharding' object has no attribute 'devices'")
    return np.ravel(sharding.mesh.devices)  # type: ignore[union-attr]


def shards_without_the_mapped_dimension(restoration: Restoration) -> None:
    def data(today: Callable, x: Any, index: int) -> Any:
        is_unstacked = results.unstacked_dimension(x) is not None
        return _without_mapped_dimension(x, today(x, index)) if is_unstacked else UNCHANGED

    def assemble(today: Callable, shape: Any, sharding: Any, arrays: Any) -> Any:
        if not results.is_on_pmap_mesh(sharding) and not _seam.is_pmap_sharding(sharding):
            return UNCHANGED
        block = sharding.shard_shape(tuple(shape))
        if any(array.shape != block[1:] for array in arrays):
            return UNCHANGED
        return today(shape, sharding, [array[None] for array in arrays])

    _wrap_for_map_results(restoration, "addressable_data", data)
    for name in ("addressable_shards", "global_shards"):
        restoration.patches.set(_seam.ArrayImpl, name, _unstacked_shards(restoration, name))
    restoration.wrap(assemble, "jax.make_array_from_single_device_arrays")


def _unstacked_shards(restoration: Restoration, name: str) -> property:
    today = getattr(_seam.ArrayImpl, name)

    def get(x: Any) -> Any:
        shards, dim = today.__get__(x), results.unstacked_dimension(x)
        if dim is None or not (frame := restoration.client(sys._getframe(1), name)):
            return shards
        restoration.record_use_by(frame)
        return [_unstacked_shard(x, shard, dim) for shard in shards]

    return property(get, doc=today.__doc__)


def _unstacked_shard(x: Any, shard: Any, dim: int) -> Shard:
    index = list(shard.index)
    if isinstance(index[dim], slice):
        index[dim] = index[dim].start or 0
    data = None if shard.data is None else _without_mapped_dimension(x, shard.data)
    return Shard(shard.device, tuple(index), shard.replica_id, data)


def _without_mapped_dimension(x: Any, part: Any) -> Any:
    return part.squeeze(results.unstacked_dimension(x)) if part.ndim == x.ndim else part


def any_iterable_of_pairs(restoration: Restoration) -> None:
    def ppermute(today: Callable, x: Any, axis_name: Any, perm: Any) -> Any:
        return UNCHANGED if isinstance(perm, list | tuple) else today(x, axis_name, list(perm))

    restoration.wrap(ppermute)


def _recorded(restoration: Restoration, function: Callable) -> Callable:
    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        restoration.record()
        return function(*args, **kwargs)

    recorded.__module__ = "jax"  # for pickle
    return recorded


def old_results(restoration: Restoration) -> None:
    """Several rows ask for this, and the first to do so serves all."""
    if _patched:
        return
    _patched.add(restoration.change.name)
    restoration.patches.callback(_patched.clear)

    def mend(args: Sequence[Any], declared: Sequence[Any], jaxpr: Any) -> list[Any] | None:
        mended = _free_to_move(args, declared, jaxpr)
        if mended is not None:
            _usage.record_behaviour(restoration.change.name, _usage.caller())
        return mended

    _seam.require(_seam.ArrayImpl)
    _wrap_for_map_results(restoration, "__getitem__", _getitem)
    _wrap_for_map_results(restoration, "__iter__", _iter)
    restoration.patches.set(*_seam.retrying_jit(mend))


def _wrap_for_map_results(restoration: Restoration, name: str, old_form: Callable) -> None:
    """Other arrays pay for one test, and not for a look at who is calling."""
    today = getattr(_seam.ArrayImpl, name)
    restoration.wrap_method(old_form, _seam.ArrayImpl, name)
    restored, is_map_result = getattr(_seam.ArrayImpl, name), results.is_map_result

    @functools.wraps(today)
    def method(x: Any, *args: Any) -> Any:
        return restored(x, *args) if is_map_result(x) else today(x, *args)

    restoration.patches.set(_seam.ArrayImpl, name, method)


def _getitem(today: Callable, x: Any, index: Any) -> Any:
    if x.is_deleted():
        raise DonatedError("This result of a map has been deleted, or donated to a later call.")
    first, *rest = index if type(index) is tuple and index else [index]
    # Beside an array among the indices, an integer would reorder the dimensions.
    if _is_integer(first) and all(map(_is_basic, rest)):
        row = results.row(x, int(first))
        if row is not None:
            return row[tuple(rest)] if rest else row
    with _launching:
        return today(x, index)


def _is_integer(index: Any) -> bool:
    return type(index) is int or isinstance(index, np.integer)


def _is_basic(index: Any) -> bool:
    return _is_integer(index) or index is None or index is ... or type(index) is slice


def _iter(today: Callable, x: Any) -> Iterator[Any]:
    first = results.row(x, 0) if x.ndim else None
    if first is None:
        return UNCHANGED
    return (results.row(x, index) if index else first for index in range(len(x)))


def _free_to_move(args: Sequence[Any], declared: Sequence[Any], jaxpr: Any) -> list[Any] | None:
    """The arguments of a call whose devices clash, with the old freedom; None if none had it.

    Results of the maps went to wherever a computation ran, and anything went to a pmap.
    """
    holds_pmap = _holds_pmap(jaxpr)

    def was_free(x: Any, sharding: Any) -> bool:
        if not isinstance(x, jax.Array) or isinstance(sharding, NamedSharding):
            return False
        return x.is_fully_addressable and (holds_pmap or results.is_map_result(x))

    free = list(map(was_free, args, declared))
    if not any(free):
        return None
    return [results.released(x) if moves else x for x, moves in zip(args, free)]


def _holds_pmap(jaxpr: Any) -> bool:
    return any(
        results.PMAP_AXIS in getattr(eqn.params.get("mesh"), "axis_names", ())
        or any(map(_holds_pmap, inner_jaxprs(eqn)))
        for eqn in close(jaxpr).jaxpr.eqns
    )
