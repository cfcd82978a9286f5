"""Indices that are out of range."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.numpy import take, take_along_axis
from packaging.version import Version

from ..._jax.array_classes import IndexUpdateRef
from ..._settings import settings
from ..patcher import UNCHANGED, Patcher, rescuing, wrapping

#: Before, `take` gave no gradient to an element that it read by clamping. `take_along_axis` never
#: did.
_TAKE_GRADIENT_CLAMPS_FROM = Version("0.2.22")
_AT_OPTIONS = ("indices_are_sorted", "unique_indices", "mode", "fill_value")


def take_clips(patcher: Patcher) -> None:
    clamped = _take_without_gradient if settings.is_before(_TAKE_GRADIENT_CLAMPS_FROM) else _take

    def old_take(
        today: Callable, a: Any, indices: Any, axis: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if (args or kwargs) and any(option is not None for option in (*args, *kwargs.values())):
            return UNCHANGED
        return clamped(_as_array(a), _as_array(indices), axis if axis is None else int(axis))

    patcher.wrap(old_take)


@wrapping
def take_along_axis_clips(
    today: Callable, arr: Any, indices: Any, axis: Any = -1, *args: Any, **kwargs: Any
) -> Any:
    if args or kwargs:
        return UNCHANGED
    axis = axis if axis is None else int(axis)
    return _take_along_axis(_as_array(arr), _as_array(indices), axis)


@rescuing
def booleans_as_indices(today: Callable, a: Any, indices: Any, *args: Any, **kwargs: Any) -> Any:
    if getattr(indices, "dtype", None) != np.bool_:
        return UNCHANGED
    return today(a, indices.astype("int32"), *args, **kwargs)


def options_by_position(patcher: Patcher) -> None:
    def by_keyword(count: int, today: Callable, *args: Any, **kwargs: Any) -> Any:
        if not count < len(args) <= count + len(_AT_OPTIONS):
            return UNCHANGED
        return today(*args[:count], **dict(zip(_AT_OPTIONS, args[count:])), **kwargs)

    patcher.rescue(functools.partial(by_keyword, 1), (IndexUpdateRef, "get"))
    for name in ("set", "add", "mul", "multiply", "divide", "power", "min", "max", "apply"):
        patcher.rescue(functools.partial(by_keyword, 2), (IndexUpdateRef, name))


def _as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, (list, tuple, range)) else value


def _size(a: jax.Array, axis: int | None) -> int:
    return a.size if axis is None else a.shape[np.arange(a.ndim)[axis]]


def _as_indices(indices: jax.Array) -> jax.Array:
    is_wide = jnp.issubdtype(indices.dtype, jnp.signedinteger) and indices.dtype.itemsize >= 4
    return indices if is_wide else indices.astype("int32")


_with_static_axis = functools.partial(jax.jit, static_argnums=2, inline=True)


@_with_static_axis
def _take(a: jax.Array, indices: jax.Array, axis: int | None) -> jax.Array:
    indices = _as_indices(indices)
    return take(a, jnp.where(indices < 0, indices + _size(a, axis), indices), axis, mode="clip")


@_with_static_axis
def _take_without_gradient(a: jax.Array, indices: jax.Array, axis: int | None) -> jax.Array:
    """Plain indexing still does what `take` then did."""
    if axis is None:
        return a.ravel()[_as_indices(indices)]
    return a[(slice(None),) * np.arange(a.ndim)[axis] + (_as_indices(indices),)]


@_with_static_axis
def _take_along_axis(a: jax.Array, indices: jax.Array, axis: int | None) -> jax.Array:
    indices, size = _as_indices(indices), _size(a, axis)
    # Some releases count a negative index from the end in this mode too, and some do not. So
    # what is too small is moved to where it stays too small.
    shift = jnp.where(indices < -size, 0, size)
    indices = jnp.where(indices < 0, indices + shift, indices)
    return take_along_axis(a, indices, axis, mode="promise_in_bounds")
