"""Samplers whose algorithms JAX has replaced. Each takes its shape and dtype as plain values."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax, random

Shape = tuple[int, ...]
_sampler = functools.partial(jax.jit, static_argnames=("shape", "dtype"))


@_sampler
def beta(key: jax.Array, a: Any, b: Any, shape: Shape, dtype: Any) -> jax.Array:
    x, y = (random.gamma(k, alpha, shape, dtype) for k, alpha in zip(random.split(key), (a, b)))
    return x / (x + y)


@_sampler
def dirichlet(key: jax.Array, alpha: Any, shape: Shape, dtype: Any) -> jax.Array:
    weights = random.gamma(key, alpha, shape, dtype)
    return weights / weights.sum(-1, keepdims=True)


@_sampler
def t(key: jax.Array, df: Any, shape: Shape, dtype: Any) -> jax.Array:
    key = random.split(key)[0]  # for both draws
    half = jnp.asarray(df, dtype) / 2
    return random.normal(key, shape, dtype) * jnp.sqrt(half / random.gamma(key, half, shape, dtype))


@_sampler
def logistic(key: jax.Array, shape: Shape, dtype: Any) -> jax.Array:
    u = random.uniform(key, shape, dtype, minval=jnp.finfo(dtype).eps)
    return jnp.log(u / (1 - u))


@functools.partial(jax.jit, static_argnames=("shape", "replace"))
def weighted_indices(key: jax.Array, p: jax.Array, shape: Shape, replace: bool) -> jax.Array:
    """The noise has the default float type, whatever that of the weights."""
    if replace:
        bounds = jnp.cumsum(p)
        return jnp.searchsorted(bounds, bounds[-1] * (1 - random.uniform(key, shape)))
    order = jnp.argsort(-(random.gumbel(key, p.shape) + jnp.log(p)))
    return order[: math.prod(shape)].reshape(shape)


@_sampler
def poisson(key: jax.Array, lam: Any, shape: Shape, dtype: Any) -> jax.Array:
    rate = jnp.broadcast_to(jnp.asarray(lam, "float32"), shape)
    is_large = rate >= 10
    # Elements that belong to the other method still take part, and so decide how many rounds run.
    small = _count_arrivals(key, jnp.where(is_large, 0, rate))
    large = _transformed_rejection(key, jnp.where(is_large, rate, 1e5))
    return jnp.where(rate == 0, 0, jnp.where(is_large, large.astype(dtype), small.astype(dtype)))


def _count_arrivals(key: jax.Array, rate: jax.Array) -> jax.Array:
    """Knuth's method: how many uniforms can be multiplied before the product is below e**-rate."""

    def step(state: tuple) -> tuple:
        key, count, log_product = state
        key, draw = random.split(key)
        factor = jnp.log(random.uniform(draw, rate.shape, "float32"))
        return key, count + (log_product > -rate), log_product + factor

    # The first step is outside the loop, so that under shard_map the state varies as it will.
    first = step((key, jnp.full(rate.shape, -1, "int32"), jnp.zeros_like(rate)))
    return lax.while_loop(lambda state: (state[2] > -rate).any(), step, first)[1]


def _transformed_rejection(key: jax.Array, rate: jax.Array) -> jax.Array:
    """Algorithm PTRS of Hörmann (1993). Rounds go on until every element has been accepted once,
    and each element keeps the last value that it accepted."""
    b = 0.931 + 2.53 * jnp.sqrt(rate)
    a = -0.059 + 0.02483 * b

    def step(state: tuple) -> tuple:
        key, value, is_done = state
        key, *draws = random.split(key, 3)
        u, v = (random.uniform(draw, rate.shape, "float32") for draw in draws)
        u -= 0.5
        margin = 0.5 - abs(u)
        k = jnp.floor((2 * a / margin + b) * u + rate + 0.43)
        in_squeeze = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        is_possible = (k >= 0) & ((margin >= 0.013) | (v <= margin))
        height = jnp.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        log_probability = -rate + k * jnp.log(rate) - lax.lgamma(k + 1)
        accepted = in_squeeze | (is_possible & (height <= log_probability))
        return key, jnp.where(accepted, k, value), is_done | accepted

    first = step((key, jnp.full_like(rate, -1), jnp.zeros(rate.shape, bool)))
    return lax.while_loop(lambda state: ~state[2].all(), step, first)[1]
