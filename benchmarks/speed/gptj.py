"""mesh-transformer-jax on 8 devices, from building a tiny model to the end of its first step."""

import contextlib
import os
import sys
import time
import types

import jax
import numpy as np
from maps import IS_OLD, enter_mesh, grid

DEVICES = 8


def measure():
    if IS_OLD and jax.__version__ != "0.2.12":
        return
    sys.path.insert(0, os.environ["GPTJ_CHECKOUT"])
    for service in ("ray", "smart_open"):
        sys.modules[service] = types.SimpleNamespace(open=open)
    if not IS_OLD:
        import compat

        compat.install(version="0.2.12")
    jax.numpy.bfloat16 = jax.numpy.float32  # old CPU backends cannot all-reduce bfloat16

    import optax
    from mesh_transformer.transformer_shard import CausalTransformer

    sizes = dict(layers=2, d_model=64, n_heads=8, n_vocab=256, seq=32, pe_rotary_dims=4)
    choices = dict(norm="layernorm", pe="rotary", cores_per_replica=4, optimizer=optax.adam(1e-3))
    tokens = np.random.default_rng(0).integers(256, size=(2, 2, 33), dtype=np.uint32)
    with enter_mesh(*grid(dp=2, mp=4)), contextlib.redirect_stdout(sys.stderr):
        started = time.perf_counter()
        network = CausalTransformer({**sizes, **choices})
        network.train({"obs": tokens[..., :-1], "target": tokens[..., 1:]})
        elapsed = time.perf_counter() - started
    yield "start to first step", {"old" if IS_OLD else "ours": elapsed}
