"""Python's `random`. Its functions refuse an argument before they draw anything."""

from collections.abc import Set
from typing import Any

from ..patcher import converting


@converting
def float_bounds(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


@converting
def sample_of_set(value: Any) -> Any:
    return tuple(value) if isinstance(value, Set) else value
