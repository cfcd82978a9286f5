"""Data-parallel training with pmap, then an evaluation that nests two of them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np


def loss(params, x, y):
    return jnp.mean((jnp.tanh(x @ params["w"]) + params["b"] - y) ** 2)


@partial(jax.pmap, axis_name="batch")
def step(params, x, y):
    gradient = jax.lax.pmean(jax.grad(loss)(params, x, y), "batch")
    return jax.tree_map(lambda p, g: p - 0.5 * g, params, gradient)


@partial(jax.pmap, axis_name="group", in_axes=(None, 0, 0))
@partial(jax.pmap, axis_name="member", in_axes=(None, 0, 0))
def evaluate(params, x, y):
    return jax.lax.pmean(loss(params, x, y), ("group", "member"))


devices = jax.local_devices()
x = np.random.RandomState(0).randn(len(devices), 16, 3).astype("float32")
y = np.tanh(x.sum(-1)) + 1
params = jax.device_put_replicated({"w": jnp.zeros(3), "b": jnp.zeros(())}, devices)
for _ in range(10):
    params = step(params, x, y)

params = jax.tree_map(lambda leaf: leaf[0], params)
losses = evaluate(params, x.reshape(2, -1, 16, 3), y.reshape(2, -1, 16))
print(f"loss {float(losses[0, 0]):.4f} after 10 steps")
