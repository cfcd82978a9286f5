"""`jax.tree_util`."""

from collections.abc import Callable
from typing import Any

from ..._jax import with_late_keys
from ..patcher import Patcher, replacing


@replacing
def take_late_keys(patcher: Patcher, today: Callable, *args: Any, **kwargs: Any) -> None:
    if len(args) == 3 and not kwargs:
        args = (*args, with_late_keys(*args[:2]))
    today(*args, **kwargs)
