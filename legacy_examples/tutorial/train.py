"""Data-parallel linear regression, written for JAX 0.3.17."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental.maps import Mesh, xmap

optimizer = optax.sgd(0.1, momentum=0.5)


def loss_of(params, x, y):
    return jnp.sum((x @ params["w"] + params["b"] - y) ** 2)


def step(params, state, x, y):
    loss, grads = jax.lax.pmean(jax.value_and_grad(loss_of)(params, x, y), "batch")
    updates, state = optimizer.update(grads, state)
    return optax.apply_updates(params, updates), state, loss


x = jax.random.normal(jax.random.PRNGKey(0), (32, 3))
y = x @ jnp.array([1.0, -2.0, 3.0]) + 0.5
params = jax.tree_map(jnp.zeros, {"w": 3, "b": 1})
state = optimizer.init(params)

batch = ["batch", ...]
with Mesh(np.array(jax.devices()), ("data",)):
    train_step = xmap(step, ({}, {}, batch, batch), {}, axis_resources={"batch": "data"})
    for i in range(3):
        params, state, loss = train_step(params, state, x, y)
        print(f"step {i}: loss {loss:.3f}")
