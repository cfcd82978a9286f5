"""Rounding is all that differs from JAX 0.3.17, where honest.recording was made with 2 devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import tree_map

random = np.random.RandomState(0)


def loss(p, x, dtype):
    """The true gradient of the key's bias is 0, so rounding decides Adam's whole step."""
    p, x = tree_map(lambda each: each.astype(dtype), (p, x))
    scores = x @ (x @ p["key"] + p["bias"]).T
    return jnp.mean((jax.nn.softmax(scores) @ x).astype("float32") ** 2)


def adam(p, m, v, x, dtype):
    g = jax.lax.pmean(jax.grad(loss)(p, x, dtype), "i")
    m = tree_map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
    v = tree_map(lambda v, g: 0.99 * v + 0.01 * g * g, v, g)
    return tree_map(lambda p, m, v: p - 1e-3 * m / (v**0.5 + 1e-8), p, m, v), m, v


step = jax.pmap(adam, "i", static_broadcasted_argnums=4)
for dtype in ("float32", "bfloat16"):
    p = {"key": np.stack([random.randn(6, 6) / 4] * 2), "bias": np.zeros((2, 6))}
    m = v = tree_map(np.zeros_like, p)
    for _ in range(3):
        p, m, v = step(p, m, v, random.randn(2, 5, 6), dtype)
