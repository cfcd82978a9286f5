"""Python's `random`. Its functions refuse an argument before they draw anything."""

from collections.abc import Callable, Set
from typing import Any

from ..patcher import UNCHANGED, rescuing


@rescuing
def float_bounds(today: Callable, *bounds: Any, **kwargs: Any) -> Any:
    if not any(map(_is_whole_float, bounds)):
        return UNCHANGED
    return today(*(int(bound) if _is_whole_float(bound) else bound for bound in bounds), **kwargs)


def _is_whole_float(value: Any) -> bool:
    return isinstance(value, float) and value.is_integer()


@rescuing
def sample_of_set(today: Callable, population: Any, *args: Any, **kwargs: Any) -> Any:
    return today(tuple(population), *args, **kwargs) if isinstance(population, Set) else UNCHANGED
