"""The functions of `jax.nn`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ..patcher import UNCHANGED, Patcher, rescuing


def masked_softmax(patcher: Patcher) -> None:
    def old_softmax(
        is_log: bool,
        today: Callable,
        x: Any,
        axis: Any = -1,
        where: Any = None,
        initial: Any = None,
    ) -> Any:
        # A mask could not be given without `initial`, so a call that does so is a modern one.
        if where is None or initial is None:
            return UNCHANGED
        return _softmax(x, where, initial, tuple(axis) if isinstance(axis, list) else axis, is_log)

    patcher.wrap(functools.partial(old_softmax, False), "jax.nn.softmax")
    patcher.wrap(functools.partial(old_softmax, True), "jax.nn.log_softmax")


@functools.partial(jax.jit, static_argnums=(3, 4))
def _softmax(x: jax.Array, where: jax.Array, initial: Any, axis: Any, is_log: bool) -> jax.Array:
    over = {"axis": axis, "where": where.astype(bool), "keepdims": True}
    x = x - lax.stop_gradient(jnp.max(x, initial=initial, **over))
    total = jnp.sum(jnp.exp(x), **over)
    return x - jnp.log(total) if is_log else jnp.exp(x) / total


def relu6_at_its_corners(patcher: Patcher) -> None:
    def relu6(x: Any) -> jax.Array:
        return jnp.minimum(jnp.maximum(x, 0), 6.0)

    def hard_sigmoid(x: Any) -> jax.Array:
        return relu6(x + 3.0) / 6.0

    def hard_silu(x: Any) -> jax.Array:
        return x * hard_sigmoid(x)

    def use(function: Callable, *paths: str) -> None:
        compiled = jax.jit(function)
        patcher.wrap(lambda today, x: compiled(x), *paths)

    use(relu6, "jax.nn.relu6")
    use(hard_sigmoid, "jax.nn.hard_sigmoid")
    use(hard_silu, "jax.nn.hard_silu", "jax.nn.hard_swish")


def activations_of_integers(patcher: Patcher) -> None:
    patcher.rescue(lambda today, x: today(jnp.asarray(x) * 1.0))


@rescuing
def one_hot_with_float_count(today: Callable, x: Any, num_classes: Any, **kwargs: Any) -> Any:
    if isinstance(num_classes, int | jax.core.Tracer):
        return UNCHANGED
    return today(x, int(num_classes), **kwargs)
