"""Express a grid of device positions as a mesh and a spec.

A tiling has one dimension per array dimension and a last one that lists the replicas. Its
entries are positions in a fixed tuple of devices, and jit only combines arrays whose tuples
agree, so the mesh must keep that order however the grid was transposed.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._jax import reordered_sharding
from .shards import Device


def named_sharding(
    devices: Sequence[Device], tiles: np.ndarray, memory_kind: str | None
) -> NamedSharding:
    """The NamedSharding that gives block `index` to the devices at positions `tiles[index]`."""
    # Axes of prime size give all grids over the same devices one mesh (always, for a power of
    # two), and the compiler only propagates shardings within one mesh.
    factors = [list(_strided_factors(tiles, dimension)) for dimension in range(tiles.ndim)]
    in_tile_order = [factor for dimension in factors for factor in dimension]
    in_mesh_order = sorted(in_tile_order, reverse=True)
    names = {factor: f"grid{number}" for number, factor in enumerate(in_mesh_order)}
    sizes = [size for _, size in in_mesh_order]
    factors_are_distinct = len(names) == len(sizes)
    if factors_are_distinct and tiles.size > 1 and math.prod(sizes) == tiles.size:
        positions = np.arange(tiles.size).reshape(sizes)
        arranged = positions.transpose([in_mesh_order.index(factor) for factor in in_tile_order])
        if np.array_equal(arranged.ravel(), tiles.ravel()):
            mesh = Mesh(np.reshape(devices, sizes), tuple(names.values()))
            axes = [tuple(names[factor] for factor in split) or None for split in factors[:-1]]
            return NamedSharding(mesh, PartitionSpec(*axes), memory_kind=memory_kind)

    dimensions = tuple(f"tile{number}" for number in range(tiles.ndim))
    mesh = Mesh(np.reshape(devices, tiles.shape), dimensions)
    spec = PartitionSpec(*dimensions[:-1])
    if tiles.size == 1:
        return NamedSharding(mesh, spec, memory_kind=memory_kind)
    return reordered_sharding(mesh, spec, tiles.ravel().tolist(), memory_kind)


def _strided_factors(tiles: np.ndarray, dimension: int) -> Iterator[tuple[int, int]]:
    """Guess one dimension's (stride, prime size) factors, major first. The caller verifies."""
    line = np.moveaxis(tiles, dimension, 0).reshape(tiles.shape[dimension], -1)[:, 0]
    factors = []
    while len(line) > 1:
        stride = int(line[1] - line[0])
        run = 2
        while run < len(line) and line[run] - line[run - 1] == stride:
            run += 1
        size = next(prime for prime in range(2, run + 1) if run % prime == 0)
        factors.append((stride, size))
        line = line[::size]
    return reversed(factors)
