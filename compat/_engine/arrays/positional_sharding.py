"""PositionalSharding: a grid of devices laid directly over an array's dimensions."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._jax import DerivedSharding
from .shards import Device, Shape
from .tiling import named_sharding


class PositionalSharding(DerivedSharding):
    """Cuts an array into a grid of blocks, and gives each to the devices at that grid position.

    It is accepted wherever JAX takes a sharding. Grids made from one another by `reshape`,
    `transpose` and `replicate` can be mixed in one computation.
    """

    def __init__(
        self, devices: Sequence[Device] | np.ndarray, *, memory_kind: str | None = None
    ) -> None:
        grid = np.array(devices, dtype=object)
        if not grid.size or len(set(grid.flat)) != grid.size:
            raise ValueError(
                f"PositionalSharding needs one or more distinct devices, but got {devices}."
            )
        mesh = Mesh(grid.ravel(), ("devices",))
        super().__init__(NamedSharding(mesh, PartitionSpec(), memory_kind=memory_kind))
        self._devices = tuple(grid.flat)
        # Positions in _devices, with a last dimension that lists each block's replicas.
        self._tiles = np.arange(grid.size).reshape(*grid.shape, 1)

    @property
    def shape(self) -> Shape:
        return self._tiles.shape[:-1]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, *shape: Any) -> "PositionalSharding":
        return self._rearranged(self._blocks.reshape(*shape))

    def transpose(self, *axes: Any) -> "PositionalSharding":
        return self._rearranged(self._blocks.transpose(*axes))

    T = property(transpose)

    def replicate(
        self, axis: int | tuple[int, ...] | None = None, keepdims: bool = True
    ) -> "PositionalSharding":
        """Stop splitting along `axis` (by default all): the devices along it hold copies."""
        shape = np.shape(np.any(self._blocks, axis, keepdims=keepdims))  # type: ignore[call-overload]
        chosen = slice(None) if axis is None else np.ravel(axis).astype(int)
        merged = np.arange(self.ndim)[chosen]
        tiles = np.moveaxis(self._tiles, merged.tolist(), list(range(-len(merged), 0)))
        return self._with_tiles(tiles.reshape(*shape, -1))

    def __getitem__(self, index: Any) -> "PositionalSharding":
        """Index the grid like a NumPy array. The result spans only the selected devices."""
        tiles = self._tiles.reshape(self._blocks.size, -1)[self._blocks[index]]
        kept = np.sort(tiles.ravel())
        selected = PositionalSharding(
            [self._devices[position] for position in kept], memory_kind=self.memory_kind
        )
        return selected._with_tiles(np.searchsorted(kept, tiles))

    @property
    def device_set(self) -> set[Device]:
        return self._replicated.device_set

    @property
    def num_devices(self) -> int:
        return len(self._devices)

    @property
    def is_fully_addressable(self) -> bool:
        return self._replicated.is_fully_addressable

    @property
    def is_fully_replicated(self) -> bool:
        return self._tiles.shape[-1] == self._tiles.size

    @property
    def memory_kind(self) -> str | None:
        return self._replicated.memory_kind

    def with_memory_kind(self, kind: str) -> "PositionalSharding":
        return _restore(self._devices, self._tiles, kind)

    def shard_shape(self, global_shape: Shape) -> Shape:
        return self._as_named(len(global_shape)).shard_shape(global_shape)

    def check_compatible_aval(self, aval_shape: Shape) -> None:
        """Raise ValueError unless the grid fits arrays of this rank."""
        self._as_named(len(aval_shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PositionalSharding) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._devices, self._tiles, self.memory_kind)

    def __deepcopy__(self, memo: Any) -> "PositionalSharding":
        return self  # It is immutable, and devices cannot be copied.

    def __repr__(self) -> str:
        def describe(block: Any) -> str:
            ids = ", ".join(str(self._devices[position].id) for position in replicas[block])
            return f"{{{self._devices[0].platform.upper()} {ids}}}"

        replicas, prefix = self._tiles.reshape(self._blocks.size, -1), "PositionalSharding("
        grid = np.array2string(self._blocks, 100, prefix=prefix, formatter={"all": describe})
        return f"{prefix}{grid}, shape={self.shape})"

    @functools.cached_property
    def _key(self) -> tuple[Any, ...]:
        return self._devices, self.shape, self._tiles.tobytes(), self.memory_kind

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self._key)

    @property
    def _blocks(self) -> np.ndarray:
        """The grid with each block's number in it, for NumPy to rearrange and to check."""
        return np.arange(self._tiles[..., 0].size).reshape(self.shape)

    def _rearranged(self, blocks: np.ndarray) -> "PositionalSharding":
        return self._with_tiles(self._tiles.reshape(blocks.size, -1)[blocks])

    def _with_tiles(self, tiles: np.ndarray) -> "PositionalSharding":
        other = PositionalSharding.__new__(PositionalSharding)
        DerivedSharding.__init__(other, self._replicated)
        other._devices, other._tiles = self._devices, np.sort(tiles.astype(int), axis=-1)
        return other

    def _as_named(self, ndim: int) -> NamedSharding:
        return _for_rank(self, ndim)


def _restore(devices: Sequence[Device], tiles: np.ndarray, kind: str | None) -> PositionalSharding:
    return PositionalSharding(devices, memory_kind=kind)._with_tiles(tiles)


@functools.lru_cache(maxsize=4096)
def _for_rank(sharding: PositionalSharding, ndim: int) -> NamedSharding:
    surplus = sharding.ndim - ndim
    if sharding.is_fully_replicated:
        shape = (1,) * ndim
    elif surplus >= 0 and set(sharding.shape[:surplus]) <= {1}:
        # The early releases dropped leading 1s, so a bias could share its matrix's sharding.
        shape = sharding.shape[surplus:]
    else:
        raise ValueError(
            f"A PositionalSharding of shape {sharding.shape} fits arrays of rank {sharding.ndim}, "
            f"but was applied to one of rank {ndim}. Reshape the sharding to that rank, with 1 "
            "for each dimension that is not split."
        )
    tiles = sharding._tiles.reshape(*shape, -1)
    return named_sharding(sharding._devices, tiles, sharding.memory_kind)
