"""Removed constants and small functions of `jax.numpy`, `jax.lax` and `jax.random`."""

import math
from typing import Any

import jax
import jax.numpy as jnp

NINF = -math.inf
NZERO = -0.0
PZERO = 0.0


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> jax.Array:
    return jnp.isin(jnp.ravel(ar1), ar2, assume_unique=assume_unique, invert=invert)


def msort(a: Any) -> jax.Array:
    return jnp.sort(a, axis=0)


def issubsctype(arg1: Any, arg2: Any) -> bool:
    def as_type(arg: Any) -> Any:
        return arg if isinstance(arg, type) else getattr(arg, "dtype", arg)

    return jnp.issubdtype(as_type(arg1), as_type(arg2))


def tie_in(x: Any, y: Any) -> Any:
    """`y`, as in every release since omnistaging."""
    return y


def shuffle(key: Any, x: Any, axis: int = 0) -> jax.Array:
    return jax.random.permutation(key, x, axis, independent=True)


def _raw_key(seed: Any, impl: str) -> jax.Array:
    return jax.random.key_data(jax.random.key(seed, impl=impl))


def threefry2x32_key(seed: Any) -> jax.Array:
    return _raw_key(seed, "threefry2x32")


def rbg_key(seed: Any) -> jax.Array:
    return _raw_key(seed, "rbg")


def unsafe_rbg_key(seed: Any) -> jax.Array:
    return _raw_key(seed, "unsafe_rbg")


def as_named_shape(shape: Any) -> Any:
    from .._named import NamedShape

    if isinstance(shape, NamedShape):
        return shape
    return NamedShape(shape) if isinstance(shape, int) else NamedShape(*shape)
