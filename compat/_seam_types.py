"""What a sharding class of our own must know of JAX's private sharding protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax._src.interpreters import pxla
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding


class DerivedSharding(Sharding):
    """A sharding that answers JAX through an equivalent NamedSharding, chosen per array rank."""

    def __init__(self, replicated: NamedSharding) -> None:
        """`replicated` fixes the devices, their order and the memory kind."""
        super().__init__()
        self._replicated = replicated

    def __init_subclass__(cls) -> None:
        # Without this, jit gives results a bare GSPMDSharding. The arguments between the
        # compiler's sharding and the input's differ from release to release.
        def like_input(result: Any, *others: Any) -> Sharding:
            source = next(other for other in others if isinstance(other, cls))
            return source._with_tiles(_tiles(result._hlo_sharding, source.num_devices))

        pxla._orig_out_sharding_handlers[cls] = like_input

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


def _tiles(hlo_sharding: Any, count: int) -> np.ndarray:
    if hlo_sharding.is_replicated():
        return np.arange(count).reshape(1, count)
    tiles = np.reshape(
        hlo_sharding.tile_assignment_devices(), hlo_sharding.tile_assignment_dimensions()
    )
    return tiles if hlo_sharding.replicate_on_last_tile_dim() else tiles[..., None]
