"""Arrays on devices, and the protocol that a sharding class of our own must speak."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core.primitives import convert_element_type_p
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from .private import lookup

ArrayImpl = lookup("array:ArrayImpl", "DeviceArray and the old attributes of arrays")
_result_handlers = lookup("interpreters.pxla:_orig_out_sharding_handlers", "PositionalSharding")
_AVAL, _SHARDING, _COMMITTED = map(operator.attrgetter, ("aval", "_sharding", "_committed"))


def leaves_test(leaves: Sequence[Any]) -> Callable[[Sequence[Any]], bool]:
    """A test for whether other leaves are alive, and of the same types in the same places."""
    if set(map(type, leaves)) != {ArrayImpl} or not all(map(_COMMITTED, leaves)):
        described = list(map(_describe, leaves))
        return lambda others: list(map(_describe, others)) == described
    expected = list(map(_AVAL, leaves)), list(map(_SHARDING, leaves))
    # Only an array on one device can be uncommitted.
    is_spread = all(sharding.num_devices > 1 for sharding in set(expected[1]))

    def are_alike(others: Sequence[Any]) -> bool:
        """Each step of a training loop runs this, so it has no Python code for each leaf."""
        nonlocal expected
        try:
            found = list(map(_AVAL, others)), list(map(_SHARDING, others))
        except AttributeError:  # one is no longer an array
            return False
        if found != expected or any(map(ArrayImpl.is_deleted, others)):
            return False
        expected = found  # results share these objects, so next time identity will do
        return is_spread or all(map(_COMMITTED, others))

    return are_alike


def _describe(x: Any) -> Any:
    if type(x) is ArrayImpl:
        return x.aval, x._sharding, x._committed, x.is_deleted()
    if type(x) is np.ndarray:
        return x.shape, x.dtype
    fields = ("shape", "dtype", "weak_type", "sharding", "_committed")
    is_deleted = hasattr(x, "is_deleted") and x.is_deleted()
    return type(x), is_deleted, *(getattr(x, field, None) for field in fields)


def on_device(device: Any) -> Any:
    """The sharding of an array that is whole on one device."""
    make = getattr(jax.sharding, "make_single_device_sharding", None)
    return (make or jax.sharding.SingleDeviceSharding)(device)


def is_committed(array: Any) -> bool:
    return bool(array._committed)


def devices_in_order(sharding: Any) -> tuple[Any, ...]:
    return tuple(sharding._device_assignment)


def weakly_typed(array: Any) -> Any:
    """The same values and sharding, giving way to the dtype of what they meet."""
    return convert_element_type_p.bind(array, new_dtype=array.dtype, weak_type=True, sharding=None)


def is_pmap_sharding(sharding: Any) -> bool:
    """Whether it is the kind that pmap once gave its results, which has a `sharding_spec`."""
    return hasattr(sharding, "sharding_spec")


def dimension_split_by_pmap(sharding: Any) -> int | None:
    """For a sharding of that kind."""
    kinds = [type(cut).__name__ for cut in sharding.sharding_spec.sharding]
    return next((dim for dim, kind in enumerate(kinds) if kind != "NoSharding"), None)


class DerivedSharding(Sharding):
    """A sharding that answers JAX through an equivalent NamedSharding, chosen per array rank."""

    def __init__(self, replicated: NamedSharding) -> None:
        """`replicated` fixes the devices, their order and the memory kind."""
        super().__init__()
        self._replicated = replicated
        # Without this, jit gives results a bare GSPMDSharding.
        _result_handlers[type(self)] = _like_input

    @property
    def ndim(self) -> int:
        raise NotImplementedError

    def _as_named(self, ndim: int) -> NamedSharding:
        raise NotImplementedError

    def _with_tiles(self, tiles: np.ndarray) -> Sharding:
        """The same devices, by position in `tiles`, whose last dimension lists the replicas."""
        raise NotImplementedError

    @property
    def _internal_device_list(self) -> Any:
        return self._replicated._internal_device_list

    @property
    def _device_assignment(self) -> Sequence[Any]:
        return self._replicated._device_assignment

    def _to_xla_hlo_sharding(self, num_dimensions: int) -> Any:
        # vmap asks with the batch dimension counted, and then inserts that dimension itself.
        ndim = min(num_dimensions, self.ndim)
        return self._as_named(ndim)._to_xla_hlo_sharding(ndim)

    def _to_sdy_sharding(self, num_dimensions: int, *args: Any, **kwargs: Any) -> Any:
        return self._as_named(num_dimensions)._to_sdy_sharding(num_dimensions, *args, **kwargs)


def reordered_sharding(
    mesh: Mesh, spec: PartitionSpec, order: Sequence[int], memory_kind: str | None
) -> NamedSharding:
    """Shard as if the mesh's devices stood in `order`, yet stay usable beside `mesh` in one jit."""
    return NamedSharding(mesh, spec, memory_kind=memory_kind, _logical_device_ids=tuple(order))


def _like_input(result: Any, *others: Any) -> Sharding:
    """What stands between the compiler's sharding and the input's differs between releases."""
    source = next(other for other in others if isinstance(other, DerivedSharding))
    return source._with_tiles(_tiles(result._hlo_sharding, source.num_devices))


def _tiles(hlo_sharding: Any, count: int) -> np.ndarray:
    if hlo_sharding.is_replicated():
        return np.arange(count).reshape(1, count)
    tiles = np.reshape(
        hlo_sharding.tile_assignment_devices(), hlo_sharding.tile_assignment_dimensions()
    )
    return tiles if hlo_sharding.replicate_on_last_tile_dim() else tiles[..., None]
