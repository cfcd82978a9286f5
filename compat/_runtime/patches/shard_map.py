"""The old `shard_map`, and the call primitives that old bodies bound."""

from collections.abc import Callable
from typing import Any

from jax.extend import linear_util
from jax.extend.core import primitives

from ..._engine.maps import shard_map
from ..patcher import Patcher


def old_shard_map(patcher: Patcher) -> None:
    patcher.wrap(lambda today, *args, **kwargs: shard_map(*args, **kwargs))


def call_primitives(patcher: Patcher) -> None:
    def bind(today: Callable, *args: Any, **params: Any) -> Any:
        if not (args and isinstance(args[0], linear_util.WrappedFun)):
            return today(*args, **params)
        patcher.record()
        return args[0].call_wrapped(*args[1:])

    patcher.replace(bind, (primitives.call_p, "bind"))
