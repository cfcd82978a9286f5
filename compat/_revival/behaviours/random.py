"""Random draws."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

from ..._seam import samplers
from . import old_samplers
from .restoration import UNCHANGED, Restoration


def seeds(restoration: Restoration) -> None:
    """`install` chooses the stream. This only notes who uses it."""
    restoration.wrap(lambda today, *args, **kwargs: today(*args, **kwargs))


def bfloat16_from_16_bits(restoration: Restoration) -> None:
    def bits(today: Callable, key: Any, bit_width: int, *args: Any, **kwargs: Any) -> Any:
        if bit_width != 8 or not samplers.is_uniform_sampler(sys._getframe(1)):
            return today(key, bit_width, *args, **kwargs)
        restoration.record()
        return (today(key, 16, *args, **kwargs) >> 8).astype(np.uint8)

    restoration.replace(samplers.owner_of(samplers.RANDOM_BITS), samplers.RANDOM_BITS, bits)


def scale_after_drawing(restoration: Restoration) -> None:
    def scaled(today: Callable, key: Any, shape: Any, dtype: Any, scale: Any, **kwargs: Any) -> Any:
        restoration.record()
        return random.normal(key, shape, dtype, **kwargs) * scale

    if hasattr(samplers.initializers, samplers.SCALED_NORMAL):
        restoration.replace(samplers.initializers, samplers.SCALED_NORMAL, scaled)


def gamma_boost(restoration: Restoration) -> None:
    def one_gamma(today: Callable, key: Any, alpha: Any, log_space: bool) -> Any:
        # Marsaglia and Tsang (2000), section 6: gamma(a) = gamma(a + 1) * u ** (1 / a).
        restoration.record()
        is_small = alpha < 1
        sample = today(key, jnp.where(is_small, alpha + 1, alpha), log_space)
        u = random.uniform(random.split(key)[1], (), alpha.dtype)
        if log_space:
            return sample + jnp.where(is_small, jnp.log(u) * (1 / alpha), 0)
        sample *= jnp.where(is_small, u ** (1 / alpha), 1)
        return jnp.where(sample == 0, jnp.finfo(alpha.dtype).tiny, sample)

    restoration.replace(samplers.owner_of(samplers.ONE_GAMMA), samplers.ONE_GAMMA, one_gamma)


def ratios_of_gammas(restoration: Restoration) -> None:
    def beta(
        today: Callable, key: Any, a: Any, b: Any, shape: Any = None, dtype: Any = float
    ) -> Any:
        return old_samplers.beta(key, a, b, _shape(shape, a, b), _dtype(dtype))

    def dirichlet(
        today: Callable, key: Any, alpha: Any, shape: Any = None, dtype: Any = float
    ) -> Any:
        if np.ndim(alpha) == 0:
            return UNCHANGED
        *batch, classes = np.shape(alpha)
        shape = (*(batch if shape is None else shape), classes)
        return old_samplers.dirichlet(key, alpha, shape, _dtype(dtype))

    restoration.wrap(beta, "jax.random.beta")
    restoration.wrap(dirichlet, "jax.random.dirichlet")


def t_from_one_key(restoration: Restoration) -> None:
    def t(today: Callable, key: Any, df: Any, shape: Any = None, dtype: Any = float) -> Any:
        return old_samplers.t(key, df, _shape(shape, df), _dtype(dtype))

    restoration.wrap(t)


def poisson_keeps_last(restoration: Restoration) -> None:
    def poisson(today: Callable, key: Any, lam: Any, shape: Any = None, dtype: Any = int) -> Any:
        return old_samplers.poisson(key, lam, _shape(shape, lam), _dtype(dtype, int))

    restoration.wrap(poisson)


def logistic_from_epsilon(restoration: Restoration) -> None:
    def logistic(today: Callable, key: Any, shape: Any = (), dtype: Any = float) -> Any:
        return old_samplers.logistic(key, _shape(shape), _dtype(dtype))

    restoration.wrap(logistic)


def narrow_randint(restoration: Restoration) -> None:
    def randint(
        today: Callable, key: Any, shape: Any, minval: Any, maxval: Any, dtype: Any = int
    ) -> Any:
        if dtype is int or not _is_narrow_integer(dtype) or hasattr(shape, "named_items"):
            return UNCHANGED
        if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
            key = random.wrap_key_data(key)
        return samplers.randint_in_own_width(key, minval, maxval, _shape(shape), np.dtype(dtype))

    restoration.wrap(randint)


def choice_in_default_float(restoration: Restoration) -> None:
    def choice(today: Callable, key: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("shape", "replace", "p", "axis"), args), **kwargs)
        p: Any = given.get("p")
        if not hasattr(p, "dtype") or p.dtype == _dtype(float) or p.dtype == np.float64:
            return UNCHANGED
        axis, shape = given.get("axis", 0), _shape(given.get("shape", ()))
        if p.shape != ((a,) if np.ndim(a) == 0 else (np.shape(a)[axis],)):
            return UNCHANGED
        chosen = old_samplers.weighted_indices(key, p, shape, bool(given.get("replace", True)))
        return chosen if np.ndim(a) == 0 else jnp.take(a, chosen, axis)

    restoration.wrap(choice)


def initializers_in_float32(restoration: Restoration) -> None:
    def make(today: Callable, *args: Any, **kwargs: Any) -> Any:
        if "dtype" in kwargs or any(isinstance(arg, type | np.dtype) for arg in args):
            return UNCHANGED
        return today(*args, **kwargs, dtype=jnp.float32) if _dtype(float) != "f4" else UNCHANGED

    restoration.wrap(make)


def initializer_dtype_by_position(restoration: Restoration) -> None:
    def make(today: Callable, *args: Any, **kwargs: Any) -> Any:
        is_after_axes = len(args) in (3, 6) and isinstance(args[-2], int)
        return today(*args[:-1], dtype=args[-1], **kwargs) if is_after_axes else UNCHANGED

    restoration.wrap(make)


def rbg_per_key(restoration: Restoration) -> None:
    def batched(keys: Any, params: dict) -> Any:
        restoration.record()
        return lax.map(lambda key: lax.rng_bit_generator_p.bind(key, **params), keys)

    restoration.patches.enter_context(samplers.batching_of_rbg(batched))


def _shape(shape: Any, *parameters: Any) -> tuple[int, ...]:
    if shape is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return (shape,) if isinstance(shape, int) else tuple(map(int, shape))


def _dtype(dtype: Any, default: type = float) -> np.dtype:
    return jax.dtypes.canonicalize_dtype(default if dtype is None else dtype)


@functools.cache
def _is_narrow_integer(dtype: Any) -> bool:
    return dtype is not None and np.dtype(dtype).name in ("int8", "uint8", "int16", "uint16")
