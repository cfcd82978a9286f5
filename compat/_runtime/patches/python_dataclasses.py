"""Python's `dataclasses`."""

import copy
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

from ..patcher import UNCHANGED, rescuing


@rescuing
def allow_any_default(today: Callable, cls: type, name: str, *details: Any) -> Any:
    """Only a list, dict or set was refused."""
    declared = getattr(cls, name, None)
    is_field = isinstance(declared, dataclasses.Field)
    blank: Any = copy.copy(declared) if is_field else dataclasses.field(default=declared)
    default, blank.default = blank.default, None
    if isinstance(default, Hashable | list | dict | set):
        return UNCHANGED
    holder = type(cls.__name__, (), {name: blank, "__module__": cls.__module__})
    field = today(holder, name, *details)
    field.default = default
    return field
