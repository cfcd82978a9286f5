"""A replay buffer that is born sharded: it never exists whole on one device or on the host."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import PartitionSpec as P
from jax.experimental.maps import Mesh
from jax.experimental.pjit import pjit

CAPACITY, FEATURES = 1 << 16, 32

create = pjit(lambda: jnp.zeros((CAPACITY, FEATURES)), None, P("data"))
insert = pjit(
    lambda buffer, rows, at: jax.lax.dynamic_update_slice_in_dim(buffer, rows, at, 0),
    in_axis_resources=(P("data"), None, None),
    out_axis_resources=P("data"),
    donate_argnums=0,
)

with Mesh(np.array(jax.devices()), ("data",)):
    buffer = create()
    for episode in range(4):
        buffer = insert(buffer, np.full((16, FEATURES), episode + 1.0), episode * 20_000)

assert buffer.sum() == (1 + 2 + 3 + 4) * 16 * FEATURES
print("each device holds", buffer.device_buffers[0].shape, "of", buffer.shape)
