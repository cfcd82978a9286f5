"""Training state made from large host weights, which the function closes over.

Each device receives only its slice, and the weights are not compiled into the program.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import PartitionSpec as P
from jax.experimental.maps import Mesh
from jax.experimental.pjit import pjit

params = {"w": np.random.RandomState(0).rand(4096, 1024).astype(np.float32)}


def make_state():
    return {"params": params, "momentum": jax.tree_map(jnp.zeros_like, params)}


with Mesh(np.array(jax.devices()), ("model",)):
    initialise = pjit(make_state, in_axis_resources=None, out_axis_resources=P("model"))
    state = initialise()
    program = initialise.lower().as_text()

np.testing.assert_array_equal(state["params"]["w"], params["w"])
assert len(program) < 10_000
print("each device holds", state["params"]["w"].device_buffers[0].shape, "of", params["w"].shape)
