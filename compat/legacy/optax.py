"""`optax.chain`, and the optimizers made with it, with the list that their state once was."""

import functools
from collections.abc import Callable
from typing import Any

from .._catalog.libraries import CHAINED_OPTIMIZERS
from ._optax import with_list_state


def __getattr__(name: str) -> Callable:
    if name not in CHAINED_OPTIMIZERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import optax

    make = getattr(optax, name)

    @functools.wraps(make)
    def make_with_list_state(*args: Any, **kwargs: Any) -> Any:
        return with_list_state(make(*args, **kwargs))

    return make_with_list_state
