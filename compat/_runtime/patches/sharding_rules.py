"""Works out a sharding rule from `custom_partitioning`'s `infer_sharding_from_operands`.

The compiler used to call that callback while it chose layouts. Shardy wants to know beforehand
which dimensions of the operands and results are split together. So the callback is tried on
operands that are split along one dimension, and its answers make the rule.
"""

import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.experimental import custom_partitioning as native
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..._engine.arrays import PositionalSharding
from ..._engine.arrays.shards import Shape, axes_in

#: An array, by its place among the operands and then the results, and one of its dimensions.
Dimension = tuple[int, int]
#: How one dimension is split. It is split at least as finely as another if its set is a superset.
Split = frozenset[Hashable]


@dataclass(frozen=True)
class Inference:
    """The callback, for one call's shapes."""

    #: From a sharding for each operand to one for each result.
    infer: Callable[[Sequence[Any]], Sequence[Any]]
    operands: tuple[Shape, ...]
    results: tuple[Shape, ...]
    #: None if the callback is to get positional shardings.
    mesh: Mesh | None

    def splits(self, shardings: Sequence[Any], first: int) -> dict[Dimension, Split]:
        """For the arrays from place `first` on."""
        return {
            (place, dim): split
            for place, sharding in enumerate(shardings, first)
            for dim, split in enumerate(self._splits_of(sharding, self._shapes[place]))
        }

    def result_splits(self, shardings: Sequence[Any]) -> dict[Dimension, Split]:
        return self.splits(shardings, len(self.operands))

    def foreseen(self, operand_shardings: Sequence[Any]) -> dict[Dimension, Split]:
        """How the rule and the constraints split the results of such operands."""
        given, found = self.splits(operand_shardings, 0), dict(self._unprompted)
        for group in self._groups:
            shared = frozenset().union(*(given.get(dimension, ()) for dimension in group))
            found.update({each: found[each] | shared for each in group if each in found})
        return found

    def constraints(self) -> list[NamedSharding | None]:
        """For each result, the splits that the callback asks for whatever the operands are."""
        constraints: list[NamedSharding | None] = [None] * len(self.results)
        for place, sharding in enumerate(self._answer((), None) or ()):
            if isinstance(sharding, NamedSharding) and any(tuple(sharding.spec)):
                entries = _padded(sharding.spec, self.results[place])
                spec = PartitionSpec(*(entry or PartitionSpec.UNCONSTRAINED for entry in entries))
                constraints[place] = NamedSharding(sharding.mesh, spec)
        return constraints

    def rule(self) -> Any:
        factors: list[list[Any]] = [
            [f"own{place}_{dim}" for dim in range(len(shape))]
            for place, shape in enumerate(self._shapes)
        ]
        sizes: dict[str, Any] = {}
        for number, group in enumerate(self._groups):
            # Dimensions of different sizes, as around a strided operation, share their major part.
            lengths = [self._shapes[place][dim] for place, dim in group]
            shared, common = f"shared{number}", math.gcd(*lengths)
            if common == 1:
                continue
            if common not in lengths:
                sizes[shared] = common
            for (place, dim), length in zip(group, lengths):
                own, factors[place][dim] = factors[place][dim], shared
                if length != common:
                    factors[place][dim] = native.CompoundFactor(shared, own)
                    sizes[own] = length // common
        mappings = tuple(native.ArrayMapping(*each) for each in factors)
        count = len(self.operands)
        return native.SdyShardingRule(mappings[:count], mappings[count:], **sizes)

    @property
    def _shapes(self) -> tuple[Shape, ...]:
        return self.operands + self.results

    @functools.cached_property
    def _unprompted(self) -> dict[Dimension, Split]:
        """How the results are split when no operand is."""
        whole = [self._sharding(shape, None, None) for shape in self.results]
        return self.result_splits(self._answer((), None) or whole)

    @functools.cached_property
    def _groups(self) -> list[list[Dimension]]:
        """The dimensions that are split together. No array may have two in one group."""
        groups: list[set[Dimension]] = []
        for found in self._split_together():
            touched = [group for group in groups if group & found]
            merged = found.union(*touched)
            if len({place for place, _ in merged}) == len(merged):
                groups = [group for group in groups if group not in touched] + [merged]
        return list(map(sorted, groups))

    def _split_together(self) -> Iterator[set[Dimension]]:
        # A callback may know the axes by name, so each is tried.
        axes = [a for a, size in self.mesh.shape.items() if size > 1] if self.mesh else [None]
        for place, shape in enumerate(self.operands):
            for dim, size in enumerate(shape):
                alike = [
                    (p, dim) for p, s in enumerate(self.operands) if s[dim : dim + 1] == (size,)
                ]
                for axis in axes if size > 1 else ():
                    # It may insist that its operands are split alike.
                    for tried in ([(place, dim)], alike):
                        if answer := self._answer(tried, axis):
                            yield from self._followers(tried, axis, answer)
                            break

    def _followers(
        self, tried: list[Dimension], axis: Any, answer: Any
    ) -> Iterator[set[Dimension]]:
        for dimension, split in self.result_splits(answer).items():
            gained = split - self._unprompted[dimension]
            if axis in gained if self.mesh else gained:
                yield {*tried, dimension}

    def _answer(self, split: Sequence[Dimension], axis: Any) -> Sequence[Any] | None:
        dims = dict(split)
        trial = [self._sharding(s, dims.get(p), axis) for p, s in enumerate(self.operands)]
        try:
            return self.infer(trial)
        except Exception:  # It need not take every layout. It gets the real one when compiling.
            return None

    def _sharding(self, shape: Shape, dim: int | None, axis: Any) -> Any:
        if self.mesh:
            entries = (axis if each == dim else None for each in range(len(shape)))
            return NamedSharding(self.mesh, PartitionSpec(*entries))
        pair = PositionalSharding(jax.devices()[:2])
        if dim is None:
            return pair.replicate().reshape([1] * len(shape))
        return pair.reshape([2 if each == dim else 1 for each in range(len(shape))])

    def _splits_of(self, sharding: Any, shape: Shape) -> list[Split]:
        if self.mesh and isinstance(sharding, NamedSharding):
            entries, sizes = _padded(sharding.spec, shape), sharding.mesh.shape
            return [frozenset(a for a in axes_in(entry) if sizes[a] > 1) for entry in entries]
        count = sharding.num_devices
        blocks = sharding.shard_shape((count,) * len(shape))
        return [frozenset(range(1, count // block)) for block in blocks]


def _padded(spec: PartitionSpec, shape: Shape) -> tuple[Any, ...]:
    return (*spec, *[None] * len(shape))[: len(shape)]
