"""Python's `functools`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..patcher import Patcher, replacing


@replacing
def without_type_params(
    patcher: Patcher,
    today: Callable,
    wrapper: Any,
    wrapped: Any,
    assigned: Sequence[str] = functools.WRAPPER_ASSIGNMENTS,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """A wrapper with a `__setattr__` of its own may allow only the attributes of its day."""
    is_guarded = type(wrapper).__setattr__.__class__ is not object.__setattr__.__class__
    if is_guarded and not getattr(wrapped, "__type_params__", None):
        assigned = [name for name in assigned if name != "__type_params__"]
        patcher.record()
    return today(wrapper, wrapped, assigned, *args, **kwargs)
