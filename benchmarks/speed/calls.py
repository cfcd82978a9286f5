"""What a repeated call of a tiny function costs on 2 devices, against a bare jit."""

from functools import partial

import jax
import numpy as np
from maps import IS_OLD, enter_mesh, grid, hand_port, place, xmap
from timing import medians

DEVICES, ROUNDS = 2, 2001


def tiny(tree):
    return [x + 1 for x in tree]


def measure():
    mesh = grid(devices=DEVICES)
    named = xmap(tiny, (["i", ...],), ["i", ...], axis_resources={"i": "devices"})
    one, many = ([np.ones((DEVICES, 4), np.float32) for _ in range(n)] for n in (1, 300))
    for inputs, tree, repeats in [
        ("1 array", place(one, mesh, "devices"), 1),
        ("1 array, 300 calls queued", place(one, mesh, "devices"), 300),
        ("1 NumPy array", one, 1),
        ("300 arrays", place(many, mesh, "devices"), 1),
    ]:
        with enter_mesh(*mesh):
            if IS_OLD:
                yield f"xmap, {inputs}", medians({"old": partial(named, tree)}, ROUNDS, repeats)
                continue
            for kind, (ours, bare) in pairs(named, mesh).items():
                calls = {"ours": partial(ours, tree), "bare jit": partial(bare, tree)}
                yield f"{kind}, {inputs}", medians(calls, ROUNDS, repeats)


def pairs(named, mesh):
    from jax.sharding import Mesh, NamedSharding

    from compat import PartitionSpec as P
    from compat import pjit, soft_pmap

    spec = P("devices")
    sharding = NamedSharding(Mesh(*mesh), spec)
    port = hand_port(tiny, mesh, (spec,), spec)
    return {
        "xmap": (named, port),
        "soft_pmap": (soft_pmap(tiny), port),
        "pjit": (
            pjit(tiny, spec, spec),
            jax.jit(tiny, in_shardings=sharding, out_shardings=sharding),
        ),
    }
