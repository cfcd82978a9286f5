"""Many rows on each of 2 devices, with no tuning, against a vmap port and a lax.map port."""

import re
from functools import partial

import jax
import numpy as np
from held_out_set import WORKLOADS
from maps import IS_OLD, enter_mesh, grid, hand_port, place, xmap
from timing import medians

DEVICES = 2
#: Old releases vectorise every row, so more kinds of work would tell nothing new of them.
OLD_WORKLOADS = 4
WITH_LAPACK = (
    "Cholesky|ridge|eigen|process|singular|QR|Gauss-|exponential|determinant|principal|inverse"
)


def measure(workloads=WORKLOADS):
    mesh = grid(devices=DEVICES)
    for title, make in list(workloads.items())[: OLD_WORKLOADS if IS_OLD else None]:
        row, rows, shared = make()
        args = place(rows, mesh, "devices"), place(shared, mesh)
        yield (old if IS_OLD else new)(title, row, args, mesh)


def old(title, row, args, mesh):
    mapped = xmap(row, (["i", ...], {}), ["i", ...], axis_resources={"i": "devices"})
    with enter_mesh(*mesh):
        return title, medians({"old": partial(mapped, *args)})


def new(title, row, args, mesh):
    from compat import PartitionSpec as P
    from compat import soft_pmap

    def looped(rows, shared):
        return jax.lax.map(lambda x: row(x, shared), rows)

    specs = (P("devices"), P()), P("devices")
    ways = {
        "ours": soft_pmap(row, in_axes=(0, None)),
        "measured": soft_pmap(row, in_axes=(0, None), chunk_size="measure"),
        "vmap port": hand_port(jax.vmap(row, (0, None)), mesh, *specs),
        "loop port": hand_port(looped, mesh, *specs),
    }
    if re.search(WITH_LAPACK, title) and jax.__version__ == "0.10.2":
        del ways["vmap port"]  # it deadlocks
    np.testing.assert_allclose(ways["ours"](*args), ways["loop port"](*args), rtol=1e-2, atol=1e-2)
    times = medians({name: partial(way, *args) for name, way in ways.items()}, limit=3)
    blocks = (ways[way].explain(*args).axes[0].block for way in ("ours", "measured"))
    return title, {**times, "note": "blocks of {:,} and {:,}".format(*blocks)}
