"""A sum over 4,096 rows on 64 devices, against a hand port."""

from functools import partial

import jax
import numpy as np
from maps import IS_OLD, grid, hand_port, place
from timing import medians
from tuning_set import normal

DEVICES = 64


def measure():
    if IS_OLD:
        return
    from compat import PartitionSpec as P
    from compat import soft_pmap

    mesh = grid(devices=DEVICES)
    x = place(normal(4096, 256), mesh, "devices")
    ours = soft_pmap(lambda x: x - jax.lax.psum(x, "i") / 4096, "i")
    per_device = lambda x: x - jax.lax.psum(x.sum(0), "devices") / 4096
    port = hand_port(per_device, mesh, P("devices"), P("devices"))
    np.testing.assert_allclose(ours(x), port(x), atol=1e-5)
    calls = {"ours": partial(ours, x), "hand port": partial(port, x)}
    yield "centring 4,096 rows", medians(calls, rounds=201)
