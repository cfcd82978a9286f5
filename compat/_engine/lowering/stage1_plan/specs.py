"""xmap's axis specifications: which dimension of a value carries which name."""

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from .layouts import Labels


@dataclass(frozen=True)
class AxisSpec:
    #: Pairs of position and name, by rising position.
    positions: tuple[tuple[int, Hashable], ...] = ()
    #: The asserted rank, named dimensions included.
    rank: int | None = None
    written: str = field(default="{}", compare=False)

    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(name for _, name in self.positions)

    def labels(self, rank: int) -> Labels:
        """For each dimension, its name or None."""
        return tuple(map(dict(self.positions).get, range(rank)))

    def positional(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape that the body sees."""
        return tuple(size for size, name in zip(shape, self.labels(len(shape))) if name is None)

    def misfit(self, rank: int) -> str | None:
        """Why a value of this rank, named dimensions included, cannot have this spec."""
        if self.rank is not None and rank != self.rank:
            return (
                f"{self.written} asserts rank {self.rank}. End a list with `...` to allow any rank"
            )
        if self.positions and self.positions[-1][0] >= rank:
            position, name = self.positions[-1]
            return f"{self.written} puts {name!r} at position {position}, beyond rank {rank}"
        return None


def parse_specs(specs: Any, parameter: str) -> Any:
    """Replace each spec in a pytree of them by an AxisSpec."""
    return jax.tree_util.tree_map_with_path(
        lambda path, spec: _parse(spec, parameter + jax.tree_util.keystr(path)),
        specs,
        is_leaf=_is_spec,
    )


def _is_spec(node: Any) -> bool:
    if type(node) is dict:
        entries = list(node.values())
    elif type(node) in (list, tuple):
        entries = list(node)
    else:
        return node is None
    return jax.tree_util.all_leaves([entry for entry in entries if entry is not None])


def _parse(spec: Any, where: str) -> AxisSpec:
    rank = None
    if spec is None:
        positions = {}
    elif isinstance(spec, dict) and all(hasattr(key, "__index__") for key in spec):
        positions = {operator.index(position): name for position, name in spec.items()}
    elif isinstance(spec, list | tuple) and not any(entry is ... for entry in spec[:-1]):
        open_ended = bool(spec) and spec[-1] is ...
        rank = None if open_ended else len(spec)
        positions = dict(enumerate(spec[:-1] if open_ended else spec))
    else:
        raise TypeError(
            f"xmap's {where} is {spec!r}, which is not an axis specification. Write a dict from "
            "position to name, such as {0: 'i'}, or a list of names, such as ['i', None, ...]."
        )
    named = sorted((at, name) for at, name in positions.items() if name is not None)
    if named and named[0][0] < 0:
        raise ValueError(f"xmap's {where} is {spec!r}, but positions count from 0 upward.")
    if len({name for _, name in named}) < len(named):
        raise ValueError(
            f"xmap's {where} is {spec!r}, but an axis name can appear only once in a spec."
        )
    return AxisSpec(tuple(named), rank, repr(spec).replace("Ellipsis", "..."))
