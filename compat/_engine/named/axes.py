"""Tell the names in an `axis` argument from its positions."""

from collections.abc import Hashable
from typing import Any


def as_axes(axis: Any) -> tuple[Any, ...]:
    """One axis or several, as a tuple."""
    return tuple(axis) if isinstance(axis, tuple | list) else (axis,)


def is_name(axis: Hashable) -> bool:
    return axis is not None and not hasattr(axis, "__index__")


def has_name(axis: Any) -> bool:
    return any(map(is_name, as_axes(axis)))
