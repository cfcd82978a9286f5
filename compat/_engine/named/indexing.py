"""Find and fetch positions along a named axis."""

from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from .axes import as_axes, is_name


def pargmax(x: ArrayLike, axis_name: Hashable) -> jax.Array:
    """For each element, the first index along `axis_name` that holds its maximum."""
    return _first_index_of("pargmax", lax.pmax, x, axis_name)


def pargmin(x: ArrayLike, axis_name: Hashable) -> jax.Array:
    """For each element, the first index along `axis_name` that holds its minimum."""
    return _first_index_of("pargmin", lax.pmin, x, axis_name)


def pgather(src: ArrayLike, idx: ArrayLike, axes: Any) -> jax.Array:
    """Index `src` with `idx` along `axes`, named or positional, flattened in the order given.

    The result has the shape of `idx`, then the remaining dimensions of `src`. Indices out of
    range are clamped.
    """
    table = jnp.asarray(src)
    rank, sources = table.ndim, []
    for axis in as_axes(axes):
        if is_name(axis):
            sources.append(table.ndim)
            table = lax.all_gather(table, axis, axis=table.ndim)
        elif -rank <= axis < rank:
            sources.append(axis % rank)
        else:
            raise ValueError(f"pgather got axis {axis}, but src has only {rank} dimensions.")
    table = jnp.moveaxis(table, sources, list(range(len(sources))))
    return jnp.take(lax.collapse(table, 0, len(sources)), jnp.asarray(idx), axis=0, mode="clip")


def _first_index_of(caller: str, extreme: Any, x: ArrayLike, axis_name: Hashable) -> jax.Array:
    if isinstance(axis_name, tuple | list):
        raise TypeError(f"{caller} takes a single axis name, but got {axis_name}.")
    values = lax.stop_gradient(jnp.asarray(x))
    index, size = lax.axis_index(axis_name), lax.psum(1, axis_name)
    # As in argmax, a NaN ranks before the extreme, and the extreme before the rest.
    rank = jnp.select([jnp.isnan(values), values == extreme(values, axis_name)], [0, 1], 2)
    return lax.pmin(rank.astype(index.dtype) * size + index, axis_name) % size
