"""pmap as it was, and the arrays that the maps returned."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from ... import _jax
from ..._engine.arrays import device_put_replicated, device_put_sharded, results
from ..._engine.arrays.shards import Shard
from ..._engine.lowering.jaxprs import close, inner_jaxprs
from ..._engine.maps import pmap
from ..._errors import DonatedError
from ..._settings import settings
from ...legacy.pmap_types import PmapSharding
from ..installation import installer
from ..patcher import UNCHANGED, Patcher, current, wrapping
from ..registry import PATCHES

#: Programs that span devices must reach them all in one order, or they wait for one another.
_launching = threading.RLock()


def old_pmap(patcher: Patcher) -> None:
    for function in (pmap, device_put_sharded, device_put_replicated):
        _put_into_jax(patcher, function)
    patcher.set(jax.sharding, "PmapSharding", PmapSharding)
    patcher.set(NamedSharding, "devices", property(_devices_of_pmap_sharding))
    # Our pmap's results need the patch too where those of the installed JAX's own would not.
    assert installer.selection
    of_results = (PATCHES[name] for name in ("pmap-results", "map-results"))
    if not any(installer.selection.includes(p) or p.id in settings.without for p in of_results):
        old_results(patcher)


def _put_into_jax(patcher: Patcher, function: Callable) -> None:
    name = function.__name__
    if not current(jax, name):
        patcher.set(jax, name, function)
    patcher.decorate((jax, name), lambda today: patcher.recording(function))


def _devices_of_pmap_sharding(sharding: NamedSharding) -> np.ndarray:
    if not results.is_on_pmap_mesh(sharding):
        raise AttributeError("'NamedSharding' object has no attribute 'devices'")
    return np.ravel(sharding.mesh.devices)  # type: ignore[union-attr]


def shards_without_the_mapped_dimension(patcher: Patcher) -> None:
    def data(today: Callable, x: Any, index: int) -> Any:
        is_unstacked = results.unstacked_dimension(x) is not None
        return _without_mapped_dimension(x, today(x, index)) if is_unstacked else UNCHANGED

    def assemble(today: Callable, shape: Any, sharding: Any, arrays: Any) -> Any:
        if not results.is_on_pmap_mesh(sharding) and not _jax.is_pmap_sharding(sharding):
            return UNCHANGED
        block = sharding.shard_shape(tuple(shape))
        if any(array.shape != block[1:] for array in arrays):
            return UNCHANGED
        return today(shape, sharding, [array[None] for array in arrays])

    _wrap_for_map_results(patcher, "addressable_data", data)
    for name in ("addressable_shards", "global_shards"):
        patcher.set(_jax.ArrayImpl, name, _unstacked_shards(patcher, name))
    patcher.wrap(assemble, "jax.make_array_from_single_device_arrays")


def _unstacked_shards(patcher: Patcher, name: str) -> property:
    today = getattr(_jax.ArrayImpl, name)

    def get(x: Any) -> Any:
        shards, dim = today.__get__(x), results.unstacked_dimension(x)
        if dim is None or not patcher.applies_to(sys._getframe(1), name):
            return shards
        patcher.record()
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


@wrapping
def any_iterable_of_pairs(today: Callable, x: Any, axis_name: Any, perm: Any) -> Any:
    return UNCHANGED if isinstance(perm, list | tuple) else today(x, axis_name, list(perm))


def old_results(patcher: Patcher) -> None:
    def retry(args: Sequence[Any], declared: Sequence[Any], jaxpr: Any) -> list[Any] | None:
        if (freed := _free_to_move(args, declared, jaxpr)) is not None:
            patcher.record()
        return freed

    _jax.require(_jax.ArrayImpl)
    _wrap_for_map_results(patcher, "__getitem__", _getitem)
    _wrap_for_map_results(patcher, "__iter__", _iter)
    patcher.replace(*_jax.retrying_jit(retry))


def _wrap_for_map_results(patcher: Patcher, name: str, old_form: Callable) -> None:
    """Other arrays pay for one test, and not for a look at who is calling."""

    def for_map_results(today: Callable) -> Callable:
        restored, is_map_result = patcher.wrapper(old_form, name, today), results.is_map_result
        return lambda x, *args: restored(x, *args) if is_map_result(x) else today(x, *args)

    patcher.decorate((_jax.ArrayImpl, name), for_map_results)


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
