"""NamedShape: a shape with named axes beside its positional dimensions."""

import math
import operator
import warnings
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from typing import Any


class NamedShape:
    """`NamedShape(2, 3, i=4)` is the shape (2, 3) at each of the 4 indices of axis `i`."""

    def __init__(self, /, *dimensions: int, **names: int) -> None:
        self._positional = tuple(map(operator.index, dimensions))
        self._named = names

    @property
    def positional(self) -> tuple[int, ...]:
        return self._positional

    @property
    def names(self) -> KeysView[str]:
        return self._named.keys()

    @property
    def named_sizes(self) -> ValuesView[int]:
        return self._named.values()

    @property
    def named_items(self) -> ItemsView[str, int]:
        return self._named.items()

    @property
    def positional_rank(self) -> int:
        return len(self._positional)

    @property
    def named_rank(self) -> int:
        return len(self._named)

    @property
    def rank(self) -> int:
        return self.positional_rank + self.named_rank

    @property
    def total(self) -> int:
        """The number of elements, over named and positional axes together."""
        return math.prod((*self._positional, *self.named_sizes))

    def __getitem__(self, axis: Any) -> Any:
        return self._named[axis] if isinstance(axis, str) else self._positional[axis]

    def __iter__(self) -> Iterator[int]:
        # This is how a function that knows nothing of names reads a shape. Old releases did the
        # same in randint and most other samplers, and said nothing.
        if self._named:
            warnings.warn(
                f"NamedShape{self} is being read as the plain shape {self._positional}, so a "
                f"sampler gives the same values at every index of {tuple(self.names)}. Only "
                "uniform, normal, bernoulli and truncated_normal of compat.random (or of "
                "jax.random after compat.install) use the names. For another, pass "
                "jax.random.fold_in(key, jax.lax.axis_index(name)) and a plain shape.",
                stacklevel=2,
            )
        return iter(self._positional)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, NamedShape):
            return (self._positional, self._named) == (other._positional, other._named)
        return isinstance(other, tuple) and not self._named and self._positional == other

    def __hash__(self) -> int:
        return hash(
            (self._positional, *sorted(self.named_items)) if self._named else self.positional
        )

    def __str__(self) -> str:
        if not self._named:
            return str(self._positional)
        named = (f"{name}={size}" for name, size in self.named_items)
        return f"({', '.join([*map(str, self._positional), *named])})"

    def __repr__(self) -> str:
        return f"NamedShape{self}"


def as_named_shape(shape: Any) -> NamedShape:
    """Convert a shape or a single size to a NamedShape. A NamedShape is returned unchanged."""
    if isinstance(shape, NamedShape):
        return shape
    return NamedShape(shape) if isinstance(shape, int) else NamedShape(*shape)
