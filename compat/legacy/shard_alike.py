"""`jax.experimental.shard_alike`, from operations that every JAX has."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

__all__ = ["shard_alike"]


def shard_alike(x: Any, y: Any) -> tuple[Any, Any]:
    """`x` and `y`, with a hint to the compiler that each pair of leaves be sharded alike.

    Unlike JAX's own, it costs an elementwise operation on each leaf.
    """
    (xs, tree), (ys, other_tree) = jax.tree.flatten(x), jax.tree.flatten(y)
    if tree != other_tree:
        raise ValueError(f"shard_alike takes two equal trees, but got {tree} and {other_tree}.")
    for a, b in zip(xs, ys):
        if jnp.shape(a) != jnp.shape(b):
            raise ValueError(
                f"shard_alike takes leaves of equal shapes, but got {jnp.shape(a)} and "
                f"{jnp.shape(b)}."
            )
    pairs = list(map(_tied, xs, ys))
    return tree.unflatten(a for a, _ in pairs), tree.unflatten(b for _, b in pairs)


@jax.jit
def _tied(x: Any, y: Any) -> tuple[Any, Any]:
    """Shardings spread through a mask that both values share. The compiler cannot drop it."""
    x_zeros, y_zeros = jnp.zeros_like(x), jnp.zeros_like(y)
    keep = lax.optimization_barrier(jnp.bool_(True)) | (x == x_zeros) | (y == y_zeros)
    return lax.select(keep, x, x_zeros), lax.select(keep, y, y_zeros)
