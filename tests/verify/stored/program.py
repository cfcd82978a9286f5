"""Recorded under the real JAX 0.3.17 as version-1.jsonl. Its argument plants a change."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import PartitionSpec as P
from jax.experimental import maps
from jax.experimental.pjit import pjit

planted = sys.argv[1:]
large = np.sin(np.arange(8 * 300 * 5, dtype="float32")).reshape(8, 300, 5)
if "element" in planted:
    large[5, 171, 3] += 0.05

centre = maps.xmap(
    lambda x: x - jax.lax.pmean(x, "i"), ["i", ...], ["i", ...], axis_resources={"i": "x"}
)
total = maps.xmap(lambda x: jax.lax.psum(x, "i"), ["i"], [], axis_resources={"i": "x"})


def step(state, key):
    draw = jax.random.uniform if "sampler" in planted else jax.random.normal
    low = state["w"].astype("float16" if "dtype" in planted else "bfloat16")
    return {"w": state["w"] + draw(key, (3,)), "low": low, "count": state["count"] + 1}


step = jax.pmap(step, donate_argnums=0)
state = {"w": np.ones((4, 3)), "low": jnp.zeros((4, 3), "bfloat16"), "count": np.zeros(4, int)}
for number in range(2):
    state = step(state, jax.random.split(jax.random.PRNGKey(number), 4))

jax.soft_pmap(lambda x: (x > 3, x * 1j))(np.arange(8))
with maps.Mesh(np.array(jax.devices()).reshape(2, 2), ("x", "y")):
    pjit(jnp.transpose, P("x", "y"), P(None, "y", "x"))(centre(large))
    jax.jit(lambda x, n: jnp.tile(x, n), static_argnums=1)(np.arange(3000), 2)
    if "endless" in planted:
        while True:
            total(np.arange(4.0))
    gradient = jax.grad(lambda x: total(x * x))
    gradient(np.arange(4.0))
