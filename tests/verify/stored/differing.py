"""Each call gave other numbers on JAX 0.3.17, where differing.recording was made with 8 devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.maps import xmap

random = np.random.RandomState(0)


def table(table, position):
    """The gradient of an index past the end went to the last row."""
    return table - jax.lax.pmean(jax.grad(lambda t: jnp.sum(t[position] ** 2))(table), "i") / 4


jax.pmap(table, "i")(np.stack([random.randn(300, 4)] * 8), np.full(8, 300))

# A gradient taken outside an xmap was too large by the size of the axis.
squares = lambda w, x: jax.lax.pmean(jnp.mean((x.astype("float32") @ w) ** 2), "i")
loss = xmap(squares, ({}, ["i", ...]), {})


@jax.jit
def bfloat16_data(w, x):
    return w - 1e-3 * jax.grad(loss)(w, x)


x = jnp.asarray(random.randn(4, 6, 3), "bfloat16")
w = bfloat16_data(random.randn(3), x)


def under_scan(w, _):
    return bfloat16_data(w, x), None


jax.lax.scan(under_scan, w, None, length=10)
