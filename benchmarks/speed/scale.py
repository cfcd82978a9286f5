"""How compile time, memory and run time grow with the rows, on 2 devices."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from maps import IS_OLD, grid, place
from timing import medians, seconds
from tuning_set import outer_softmax, shared_weights, tiny_rows

DEVICES = 2


def with_temporary(x):
    """Each row makes a 512x512 matrix: 1 MB."""
    v = x * jnp.linspace(0, 1, 512)
    return jnp.sum(jnp.outer(v, v) @ v)


def measure():
    if not IS_OLD:
        yield from growth()
        yield from remainders()


def growth():
    from compat import soft_pmap

    for rows in (1_000, 10_000, 100_000, 1_000_000):
        x = place(np.ones(rows, np.float32), grid(devices=DEVICES), "devices")

        def compiled(x=x):
            jax.clear_caches()
            return soft_pmap(with_temporary).lower(x).compile()

        compiling = medians({"ours": lambda: [compiled()][:0]}, rounds=5)
        program = compiled()
        note = f"{program.memory_analysis().temp_size_in_bytes / 1e6:.1f} MB of temporaries"
        yield f"{rows:,} rows of 1 MB, compile", {**compiling, "note": note}
        yield f"{rows:,} rows of 1 MB, one run", {"ours": seconds(partial(program, x))}


def remainders():
    """Both inputs come from the host, as an odd number of rows cannot be sharded beforehand."""
    from compat import soft_pmap

    for make, rows in [(outer_softmax, 512), (shared_weights, 4096), (tiny_rows, 500_000)]:
        row, x, shared = make(rows)
        mapped = soft_pmap(row, in_axes=(0, None))
        calls = {"ours": partial(mapped, x[:-1], shared), "even": partial(mapped, x, shared)}
        yield f"{make.__name__}, {rows - 1:,} rows against {rows:,}", medians(calls)
