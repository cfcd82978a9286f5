"""Base classes that have left `jax.experimental.hijax`. A subclass can be defined, but not used.

Flax 0.12 defines some on importing NNX, and uses them only for its optional hijax variables.
"""

from typing import Any, NoReturn

import jax

__all__ = ["HiPrimitive", "MutableHiType"]


def _refuse(kind: type) -> NoReturn:
    raise NotImplementedError(
        f"{kind.__name__} is built on the hijax of JAX 0.8 to 0.11, which has been rewritten. In "
        "Flax, use ordinary variables, or install Flax 0.12.12 or later."
    )


class HiPrimitive:
    """A primitive that cannot be bound."""

    def __init__(self, name: str) -> None:
        self.name = name

    def bind(self, *args: Any, **params: Any) -> NoReturn:
        """Raises NotImplementedError."""
        _refuse(type(self))


class MutableHiType(jax.core.AbstractValue):
    """A type that has no instances."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "MutableHiType":
        _refuse(cls)
