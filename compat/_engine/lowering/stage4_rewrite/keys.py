"""Typed PRNG keys have no arithmetic, so they travel between devices as plain integers."""

from collections.abc import Callable
from typing import Any

import jax


def via_key_data(move: Callable[[Any], Any], x: Any) -> Any:
    """`move(x)`, for a `move` that leaves any trailing dimensions as they are."""
    if not jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key):
        return move(x)
    return jax.random.wrap_key_data(move(jax.random.key_data(x)), impl=jax.random.key_impl(x))
