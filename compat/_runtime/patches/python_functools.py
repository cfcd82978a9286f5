"""Python's `functools`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..patcher import Patcher, replacing


@replacing
def without_type_params(
    patcher: Patcher,
    today: Callable,
    /,
    wrapper: Any,
    wrapped: Any,
    assigned: Sequence[str] = functools.WRAPPER_ASSIGNMENTS,
    updated: Sequence[str] = functools.WRAPPER_UPDATES,
) -> Any:
    """A wrapper with a `__setattr__` of its own may allow only the attributes of its day."""
    try:
        return today(wrapper, wrapped, assigned, updated)
    except AttributeError:
        if "__type_params__" not in assigned:
            raise
    patcher.record()
    return today(wrapper, wrapped, [one for one in assigned if one != "__type_params__"], updated)
