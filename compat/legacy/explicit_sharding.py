"""The first names of explicit sharding: `use_mesh`, and those of `jax.experimental.shard`."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from jax.sharding import Mesh

from .._jax.explicit_axes import explicit_sharding_function, in_todays_spelling, mesh_context

__all__ = ["auto_axes", "explicit_axes", "reshard", "use_mesh"]


@contextlib.contextmanager
def use_mesh(mesh: Mesh) -> Iterator[None]:
    """`jax.set_mesh`, which takes effect only when it is entered."""
    with mesh_context(mesh):
        yield


def reshard(xs: Any, out_shardings: Any) -> Any:
    """`jax.sharding.reshard`."""
    return explicit_sharding_function("reshard")(xs, out_shardings)


def auto_axes(fun: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.sharding.auto_axes`, which also takes `out_shardings`, here or in the call."""
    return _in_either_spelling("auto_axes", fun, options)


def explicit_axes(fun: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.sharding.explicit_axes`, which also takes `in_shardings`, here or in the call."""
    return _in_either_spelling("explicit_axes", fun, options)


def _in_either_spelling(name: str, fun: Callable[..., Any], options: dict[str, Any]) -> Any:
    options = in_todays_spelling(options)
    decorated = explicit_sharding_function(name)(fun, **options)
    if any(value is not None for keyword, value in options.items() if keyword != "axes"):
        return decorated  # then all keywords of a call are the function's own
    return lambda *args, **kwargs: decorated(*args, **in_todays_spelling(kwargs))
