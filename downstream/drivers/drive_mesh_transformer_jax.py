"""A tiny GPT-J: train, sample, write and read a checkpoint, then load its 8 shards as one."""

import multiprocessing.pool  # noqa: F401  (the checkpoint module leaves this import to ray)
import os
import sys

import jax
import numpy as np
import optax
from jax.experimental import maps
from support import CHECKOUT, stub

sys.path.insert(0, str(CHECKOUT))
stub("ray", "smart_open")
sys.modules["smart_open"].open = open

from mesh_transformer import util  # noqa: E402
from mesh_transformer.checkpoint import read_ckpt, write_ckpt  # noqa: E402
from mesh_transformer.sampling import nucleaus_sample  # noqa: E402
from mesh_transformer.transformer_shard import CausalTransformer  # noqa: E402

SHARDS, LENGTH = 8, 16
#: Text that counts upwards, which the model learns in a few steps.
TEXT = (np.arange(LENGTH + 1) + 8 * np.arange(8)[:, None]).astype(np.uint32) % 64


def build(shards, optimizer):
    devices = np.array(jax.devices()[:shards]).reshape(1, shards)
    maps.thread_resources.env = maps.ResourceEnv(maps.Mesh(devices, ("dp", "mp")))
    sizes = dict(layers=1, d_model=64, n_heads=8, n_vocab=64, seq=LENGTH, pe_rotary_dims=4)
    choices = dict(norm="layernorm", pe="rotary", sampler=nucleaus_sample, optimizer=optimizer)
    return CausalTransformer(dict(sizes, **choices, cores_per_replica=shards))


def continuation(network):
    options = {"top_p": np.full(1, 0.5), "temp": np.full(1, 0.1)}
    output = network.generate(TEXT[:1, :LENGTH], np.full(1, LENGTH), 8, options)
    return np.asarray(output[1][0])[0, :, 0].tolist()


adam = optax.chain(
    util.clip_by_global_norm(1),
    optax.scale_by_adam(),
    optax.additive_weight_decay(0.01),
    optax.scale(-0.01),
)
network = build(SHARDS, adam)
batch = {"obs": TEXT[None, :, :-1], "target": TEXT[None, :, 1:]}
losses = [float(network.train(batch)[0]) for _ in range(40)]
print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
expected = list(range(LENGTH, LENGTH + 8))
assert continuation(network) == expected

for shard in range(SHARDS):
    os.makedirs(f"checkpoint/shard_{shard}")
    write_ckpt(network.state, "checkpoint/", shard)
restored = read_ckpt(network.state, "checkpoint/", SHARDS)
jax.tree.map(np.testing.assert_array_equal, restored, network.state)

# The steps of resharding_example.py, whose checkpoint holds no optimizer state either.
for shard in range(SHARDS):
    write_ckpt({**network.state, "opt_state": ()}, "checkpoint/", shard)
single = build(1, optax.scale(0))
single.state = read_ckpt(single.state, "checkpoint/", SHARDS, shards_out=1)
single.state = jax.device_put(single.state, jax.devices("cpu")[0])
tokens = continuation(single)
print("sampled on one device:", tokens)
assert tokens == expected
