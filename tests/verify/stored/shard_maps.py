"""Recorded on JAX 0.4.30, once by a recorder that did not watch shard_map."""

import jax
import numpy as np
from jax.experimental.shard_map import shard_map
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

w, x = np.float32([1, 2]), np.arange(8, dtype="float32").reshape(4, 2) / 10
loss = lambda w, x: ((x @ w) ** 2).mean()
step = lambda w, x: jax.lax.pmean(jax.grad(loss)(w, x), "d")
mapped = shard_map(step, Mesh(np.array(jax.devices()), ("d",)), (P(), P("d")), P())
mapped(w, x)
jax.jit(mapped)(w, x)
