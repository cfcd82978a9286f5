"""Donated state passes between a train step and an eval step, in the same buffers throughout."""

import jax
import numpy as np
from jax.experimental import maps

SHARD = ["shard", ...]


def train(state, target):
    return {**state, "w": state["w"] + 0.5 * (target - state["w"])}


def evaluate(state, target):
    error = jax.lax.psum(((state["w"] - target) ** 2).sum(), "shard")
    return {**state, "evaluations": state["evaluations"] + 1}, error


options = {"axis_resources": {"shard": "mp"}, "donate_argnums": 0}
train_step = maps.xmap(train, SHARD, SHARD, **options)
eval_step = maps.xmap(evaluate, SHARD, (SHARD, []), **options)


def addresses(state):
    return [buffer.unsafe_buffer_pointer() for buffer in state["w"].device_buffers]


count = jax.device_count()
target = np.ones((count, 64), np.float32)
with maps.Mesh(np.array(jax.devices()), ("mp",)):
    state = train_step({"w": 0 * target, "evaluations": np.zeros(count, np.int32)}, target)
    before = addresses(state)
    for _ in range(3):
        state, error = eval_step(train_step(state, target), target)

assert addresses(state) == before
np.testing.assert_allclose(error, target.size / 16**2)
print(f"error {float(error)} after {int(state['evaluations'][0])} evaluations, in the same buffers")
