"""Removed constants and small functions of `jax.numpy`, `jax.lax` and `jax.random`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import linalg

#: Negative infinity.
NINF = -math.inf
#: Negative zero.
NZERO = -0.0
#: Positive zero.
PZERO = 0.0


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> jax.Array:
    """Whether each element of the flattened `ar1` is in `ar2`."""
    return jnp.isin(jnp.ravel(ar1), ar2, assume_unique=assume_unique, invert=invert)


def msort(a: Any) -> jax.Array:
    """`a`, sorted along its first axis."""
    return jnp.sort(a, axis=0)


def issubsctype(arg1: Any, arg2: Any) -> bool:
    """Like `issubdtype`, but also accepts an array in place of its dtype."""

    def as_type(arg: Any) -> Any:
        return arg if isinstance(arg, type) else getattr(arg, "dtype", arg)

    return jnp.issubdtype(as_type(arg1), as_type(arg2))


def tie_in(x: Any, y: Any) -> Any:
    """Return `y`, as every release since omnistaging did."""
    return y


def shuffle(key: Any, x: Any, axis: int = 0) -> jax.Array:
    """`x`, with each line along `axis` shuffled independently."""
    return jax.random.permutation(key, x, axis, independent=True)


def _key(seed: Any, impl: str) -> jax.Array:
    """A raw key, as in old releases, if JAX will read it correctly; otherwise a typed key."""
    key = jax.random.key(seed, impl=impl)
    return jax.random.key_data(key) if jax.config.values["jax_default_prng_impl"] == impl else key


def threefry2x32_key(seed: Any) -> jax.Array:
    """A key of the Threefry generator."""
    return _key(seed, "threefry2x32")


def rbg_key(seed: Any) -> jax.Array:
    """A key of the `rbg` generator."""
    return _key(seed, "rbg")


def unsafe_rbg_key(seed: Any) -> jax.Array:
    """A key of the `unsafe_rbg` generator."""
    return _key(seed, "unsafe_rbg")


def solve(a: Any, b: Any, *, sym_pos: bool = False, **options: Any) -> jax.Array:
    """`jax.scipy.linalg.solve`, with the keyword that `assume_a` replaced."""
    if sym_pos:
        options["assume_a"] = "pos"
    return linalg.solve(a, b, **options)
