"""The functions of `jax.ops` that `x.at[index]` replaced. They take NumPy arrays too."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def _scatter(name: str, method: str) -> Callable[..., jax.Array]:
    def scatter(
        x: Any, idx: Any, y: Any, indices_are_sorted: bool = False, unique_indices: bool = False
    ) -> jax.Array:
        x, y = jnp.asarray(x), jnp.asarray(y)
        # Computed in the common type, and then cast back. JAX now warns of that cast.
        update = getattr(x.astype(jnp.result_type(x, y)).at[idx], method)
        result = update(y, indices_are_sorted=indices_are_sorted, unique_indices=unique_indices)
        return result.astype(x.dtype)

    scatter.__name__ = scatter.__qualname__ = name
    scatter.__doc__ = f"`x.at[idx].{method}(y)`."
    return scatter


#: `(x, idx, y)` gives `x.at[idx].set(y)`, in the dtype of `x`.
index_update = _scatter("index_update", "set")
#: Like `index_update`, for `add`.
index_add = _scatter("index_add", "add")
#: Like `index_update`, for `multiply`.
index_mul = _scatter("index_mul", "multiply")
#: Like `index_update`, for `min`.
index_min = _scatter("index_min", "min")
#: Like `index_update`, for `max`.
index_max = _scatter("index_max", "max")
