"""Data-parallel training with Adam, to measure verify's cost: `transformer.py WIDTH STEPS`."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import tree_map

width, steps = map(int, sys.argv[1:])
devices, random = jax.local_device_count(), np.random.RandomState(0)
draw = lambda *shape: (random.standard_normal(shape) / shape[0] ** 0.5).astype("float32")
shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
layers = [{k: draw(a * width, b * width) for k, (a, b) in shapes.items()} for _ in range(4)]


def norm(x):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def loss(w, tokens):
    x = w["table"][tokens[:, :-1]]
    for layer in w["layers"]:
        q, k, v = jnp.split(norm(x) @ layer["qkv"], 3, -1)
        scores = jnp.where(np.tri(64, dtype=bool), q @ k.swapaxes(1, 2) / width**0.5, -1e30)
        x += jax.nn.softmax(scores) @ v @ layer["out"]
        x += jax.nn.gelu(norm(x) @ layer["up"]) @ layer["down"]
    logits = jax.nn.log_softmax(norm(x) @ w["table"].T)
    return -jnp.take_along_axis(logits, tokens[:, 1:, None], -1).mean()


def step(w, m, v, tokens):
    value, g = jax.lax.pmean(jax.value_and_grad(loss)(w, tokens), "i")
    m = tree_map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
    v = tree_map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
    return tree_map(lambda w, m, v: w - 1e-4 * m / (v**0.5 + 1e-8), w, m, v), m, v, value


step = jax.pmap(step, "i", donate_argnums=(0, 1, 2))
w = tree_map(lambda x: np.stack([x] * devices), {"table": draw(256, width), "layers": layers})
m = v = tree_map(np.zeros_like, w)
for _ in range(steps):
    w, m, v, value = step(w, m, v, random.randint(256, size=(devices, 4, 65)))
    print(float(value[0]))
