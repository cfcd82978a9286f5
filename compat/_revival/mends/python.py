"""Lets the standard library accept again what it has come to refuse."""

import copy
import functools
from collections.abc import Callable, Hashable, Set
from types import ModuleType
from typing import Any

from ... import _usage
from ..patches import Patches

_ASSERTION_ALIASES = {
    "assert_": "assertTrue",
    "assertEquals": "assertEqual",
    "assertNotEquals": "assertNotEqual",
    "assertAlmostEquals": "assertAlmostEqual",
    "assertRegexpMatches": "assertRegex",
    "assertRaisesRegexp": "assertRaisesRegex",
}


def allow_unhashable_defaults(dataclasses: ModuleType, patches: Patches) -> None:
    """Until 3.11, only a list, dict or set was refused, and not an array or another dataclass."""
    get_field = dataclasses._get_field

    def get_field_with_any_default(cls: type, name: str, *details: Any) -> Any:
        try:
            return get_field(cls, name, *details)
        except ValueError:
            declared = getattr(cls, name, None)
            is_field = isinstance(declared, dataclasses.Field)
            blank: Any = copy.copy(declared) if is_field else dataclasses.field(default=declared)
            default, blank.default = blank.default, None
            if isinstance(default, Hashable | list | dict | set):
                raise
        holder = type(cls.__name__, (), {name: blank, "__module__": cls.__module__})
        field = get_field(holder, name, *details)
        field.default = default
        return field

    patches.set(dataclasses, "_get_field", get_field_with_any_default)


def accept_floats_and_sets(random: ModuleType, patches: Patches) -> None:
    """`randint(0, 1e9)` worked until 3.12, and `sample` of a set until 3.11."""
    for name, convert in {"randint": _whole, "randrange": _whole, "sample": _ordered}.items():
        patches.set(random, name, _converting(getattr(random, name), convert))


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _ordered(value: Any) -> Any:
    return tuple(value) if isinstance(value, Set) else value


def _converting(function: Callable, convert: Callable) -> Callable:
    @functools.wraps(function, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TypeError:  # raised before anything is drawn
            pass
        result = function(*map(convert, args), **kwargs)
        _usage.record(f"random.{function.__name__}")
        return result

    wrapper.__qualname__ = function.__name__  # for pickle
    return wrapper


def restore_assertion_aliases(unittest: ModuleType, patches: Patches) -> None:
    for alias, name in _ASSERTION_ALIASES.items():
        if not hasattr(unittest.TestCase, alias):
            patches.set(unittest.TestCase, alias, getattr(unittest.TestCase, name))
