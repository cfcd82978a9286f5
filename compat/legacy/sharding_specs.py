"""How layouts were described before shardings. Input pipelines and checkpoint code use this.

A `ShardingSpec` cuts each array dimension into chunks, and then says what each dimension of a
grid of devices does: walk along one of those cuts, or replicate.
"""

import enum
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .._engine.arrays import device_put_sharded
from .._engine.arrays.results import unstacked_dimension
from .._engine.arrays.shards import axes_in
from .._jax import is_pmap_sharding

__all__ = [
    "Chunked",
    "NoSharding",
    "ParsedPartitionSpec",
    "PositionalSemantics",
    "Replicated",
    "ShardedAxis",
    "ShardingSpec",
    "Unstacked",
    "array_mapping_to_axis_resources",
    "get_array_mapping",
    "global_to_local",
    "local_to_global",
    "make_sharded_device_array",
    "mesh_sharding_specs",
    "spec_to_indices",
    "to_op_sharding_sharding",
]


@dataclass(frozen=True)
class NoSharding:
    """A dimension that stays whole."""


@dataclass(frozen=True)
class Chunked:
    """A dimension cut by each of these counts in turn."""

    chunks: list[int]

    def __post_init__(self) -> None:
        object.__setattr__(self, "chunks", list(self.chunks))  # so that a tuple compares equal

    def __hash__(self) -> int:
        return hash(tuple(self.chunks))

    def __repr__(self) -> str:
        return f"Chunked({','.join(map(str, self.chunks))})"


@dataclass(frozen=True)
class Unstacked:
    """A dimension of which each device holds one row, as under pmap."""

    size: int

    def __repr__(self) -> str:
        return f"Unstacked({self.size})"


@dataclass(frozen=True)
class ShardedAxis:
    """A dimension of the device grid that walks along the cut with this number."""

    axis: int


@dataclass(frozen=True)
class Replicated:
    """A dimension of the device grid along which every device holds the same."""

    replicas: int


@dataclass(unsafe_hash=True)
class ShardingSpec:
    """How each dimension of an array is cut, and what each dimension of the device grid does."""

    sharding: Sequence[NoSharding | Chunked | Unstacked]
    mesh_mapping: Sequence[ShardedAxis | Replicated]

    def __post_init__(self) -> None:
        self.sharding, self.mesh_mapping = tuple(self.sharding), tuple(self.mesh_mapping)

    def __repr__(self) -> str:
        return f"ShardingSpec({self.sharding}, {self.mesh_mapping})"

    @property
    def _cuts(self) -> list[list[int]]:
        return [
            [cut.size] if isinstance(cut, Unstacked) else list(getattr(cut, "chunks", ()))
            for cut in self.sharding
        ]

    @property
    def mesh_shape(self) -> tuple[int, ...]:
        counts = list(itertools.chain(*self._cuts))
        return tuple(
            counts[role.axis] if isinstance(role, ShardedAxis) else role.replicas
            for role in self.mesh_mapping
        )

    def indices(self, shape: Sequence[int]) -> np.ndarray:
        """For each place in the device grid, the index of the block that it holds."""
        grid = np.empty(self.mesh_shape, object)
        for place in np.ndindex(*grid.shape):
            grid[place] = tuple(self._block_at(place, shape))
        return grid

    def _grid_dimensions(self) -> list[list[int]]:
        """For each array dimension, the grid dimensions that cut it, most significant first."""
        walkers = sorted(
            (role.axis, dimension)
            for dimension, role in enumerate(self.mesh_mapping)
            if isinstance(role, ShardedAxis)
        )
        remaining = (dimension for _, dimension in walkers)
        return [[next(remaining) for _ in counts] for counts in self._cuts]

    def _block_at(self, place: tuple[int, ...], shape: Sequence[int]) -> list[int | slice]:
        block: list[int | slice] = []
        for size, cut, counts, dimensions in zip(
            shape, self.sharding, self._cuts, self._grid_dimensions(), strict=True
        ):
            length, remainder = divmod(size, math.prod(counts))
            if remainder:
                raise ValueError(f"Cannot cut a dimension of size {size} into {counts} chunks.")
            if not counts:
                block.append(slice(None))
                continue
            number = int(np.ravel_multi_index([place[d] for d in dimensions], counts))
            chunk = slice(number * length, (number + 1) * length)
            block.append(number if isinstance(cut, Unstacked) else chunk)
        return block


def spec_to_indices(shape: Sequence[int], spec: ShardingSpec) -> tuple:
    """The index of each device's block, in the order of the device grid."""
    return tuple(spec.indices(shape).flat)


def mesh_sharding_specs(
    axis_sizes: Mapping[Hashable, int], axis_names: Sequence[Hashable]
) -> Callable[[Any, Mapping[Hashable, int]], ShardingSpec]:
    """A function from an abstract array and `{mesh axis: dimension}` to their spec."""

    def spec_for(aval: Any, dimension_of: Mapping[Hashable, int]) -> ShardingSpec:
        order = sorted(dimension_of, key=dimension_of.__getitem__)
        cuts = [
            [axis_sizes[name] for name in order if dimension_of[name] == dimension]
            for dimension in range(len(aval.shape))
        ]
        return ShardingSpec(
            [Chunked(counts) if counts else NoSharding() for counts in cuts],
            [
                ShardedAxis(order.index(name)) if name in order else Replicated(axis_sizes[name])
                for name in axis_names
            ],
        )

    return spec_for


def spec_of_array(x: Any) -> ShardingSpec:
    """`x.sharding_spec`, which only an array from a map had."""
    sharding, dim = x.sharding, unstacked_dimension(x)
    if dim is not None:
        cuts = [Unstacked(n) if each == dim else NoSharding() for each, n in enumerate(x.shape)]
        replicas = sharding.num_devices // x.shape[dim]
        copies = [Replicated(replicas)] if replicas > 1 else []
        return ShardingSpec(cuts, [ShardedAxis(0), *copies])  # type: ignore[arg-type]
    if is_pmap_sharding(sharding):
        return ShardingSpec([NoSharding()] * x.ndim, [Replicated(sharding.num_devices)])
    if not isinstance(sharding, NamedSharding):
        raise AttributeError("An array that no map has made has no sharding_spec.")
    mesh, spec = sharding.mesh, ParsedPartitionSpec.from_user_input(sharding.spec)
    return mesh_sharding_specs(mesh.shape, mesh.axis_names)(x, get_array_mapping(spec))


def _shard_arg(arg: Any, devices: Sequence[jax.Device], indices: Sequence) -> list[jax.Array]:
    return [jax.device_put(arg[index], device) for device, index in zip(devices, indices)]


def make_sharded_device_array(
    aval: Any,
    sharding_spec: ShardingSpec | None,
    device_buffers: Sequence[jax.Array],
    indices: object = None,
) -> jax.Array:
    """One array from a buffer per place in the spec's grid. No spec means one row per buffer."""
    devices = [device for buffer in device_buffers for device in buffer.devices()]
    if sharding_spec is None:
        return device_put_sharded(list(device_buffers), devices)
    names = [f"grid{dimension}" for dimension in range(len(sharding_spec.mesh_shape))]
    mesh = Mesh(np.reshape(np.array(devices), sharding_spec.mesh_shape), names)
    axes = [tuple(names[d] for d in group) or None for group in sharding_spec._grid_dimensions()]
    sharding = NamedSharding(mesh, PartitionSpec(*axes))
    shape = sharding.shard_shape(aval.shape)
    blocks = [jax.device_put(*pair).reshape(shape) for pair in zip(device_buffers, devices)]
    return jax.make_array_from_single_device_arrays(aval.shape, sharding, blocks)


class ParsedPartitionSpec(tuple):
    """A spec in which every entry is a tuple of mesh axes."""

    user_spec: PartitionSpec | None

    @classmethod
    def from_user_input(
        cls, entry: PartitionSpec | None, arg_name: str = "the spec"
    ) -> "ParsedPartitionSpec":
        if entry is not None and not isinstance(entry, PartitionSpec):
            raise TypeError(f"{arg_name} must be a PartitionSpec or None, but is {entry!r}.")
        parsed = cls(map(axes_in, entry or ()))
        parsed.user_spec = entry
        return parsed

    @property
    def partitions(self) -> tuple:
        return tuple(self)


def get_array_mapping(axis_resources: ParsedPartitionSpec) -> dict[Hashable, int]:
    """For each mesh axis in a spec, the dimension that it splits."""
    return {name: dimension for dimension, names in enumerate(axis_resources) for name in names}


def array_mapping_to_axis_resources(array_mapping: Mapping[Hashable, int]) -> PartitionSpec:
    """The spec in which each of these mesh axes splits its dimension."""

    def entry(dimension: int) -> Any:
        names = tuple(name for name, split in array_mapping.items() if split == dimension)
        return names[0] if len(names) == 1 else names or None

    return PartitionSpec(*map(entry, range(max(array_mapping.values(), default=-1) + 1)))


class PositionalSemantics(enum.Enum):
    """Whether a shape is that of one process's part, or of the whole."""

    LOCAL = 0
    GLOBAL = 1


def to_op_sharding_sharding(sharding: Any, ndim: int) -> Any:
    """Return the sharding unchanged, since JAX no longer needs it in the compiler's form."""
    return sharding


def local_to_global(
    positional_semantics: Sequence, avals: Sequence, shardings: Sequence, mesh: Mesh
) -> list:
    """The abstract values of the whole arrays, given those of this process's parts."""
    return _rescale(positional_semantics, avals, shardings, mesh.local_mesh, mesh)


def global_to_local(
    positional_semantics: Sequence, avals: Sequence, shardings: Sequence, mesh: Mesh
) -> list:
    """The abstract values of this process's parts, given those of the whole arrays."""
    return _rescale(positional_semantics, avals, shardings, mesh, mesh.local_mesh)


def _rescale(
    semantics: Sequence, avals: Sequence, shardings: Sequence, source: Mesh, target: Mesh
) -> list:
    def rescale(aval: Any, sharding: Any) -> Any:
        shape = list(aval.shape)
        spec = PartitionSpec() if sharding.is_fully_replicated else sharding.spec
        for name, dimension in get_array_mapping(ParsedPartitionSpec.from_user_input(spec)).items():
            shape[dimension] = shape[dimension] * target.shape[name] // source.shape[name]
        return jax.core.ShapedArray(tuple(shape), aval.dtype, getattr(aval, "weak_type", False))

    return [
        aval if meaning is PositionalSemantics.GLOBAL else rescale(aval, sharding)
        for meaning, aval, sharding in zip(semantics, avals, shardings, strict=True)
    ]
