"""What users of pmap do at every step, on 8 devices, against the installed JAX's own pmap."""

from functools import partial

import jax
import numpy as np
from jax.tree_util import tree_map
from maps import IS_OLD
from timing import medians

DEVICES, LEAVES, LEAF_BYTES = 8, 100, 256 * 1024


def idioms():
    """Each idiom as a call, made with whatever stands at `jax.pmap`."""
    leaf = np.ones((DEVICES, LEAF_BYTES // 4), np.float32)
    step = jax.pmap(lambda state: tree_map(lambda x: 0.5 * x + 1, state))
    total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
    state, loss = step([leaf] * LEAVES), total(np.ones(DEVICES, np.float32))
    return {
        "`x[0]` of 100 leaves of 256 KB": partial(tree_map, lambda x: x[0], state),
        "`float(loss[0])`": lambda: [float(loss[0])][:0],
        "a step over those 100 leaves": partial(step, state),
        "a tiny `psum`": partial(total, loss),
    }


def measure():
    sides = {"old" if IS_OLD else "plain JAX": idioms()}
    if not IS_OLD:
        import compat

        compat.install()  # which leaves the functions and arrays made so far as they are
        sides["ours"] = idioms()
    for title in next(iter(sides.values())):
        calls = {side: idioms[title] for side, idioms in sides.items()}
        # One such call alone would mostly time the caches that the other side has emptied.
        yield title, medians(calls, 2001, repeats=20 if "float" in title else 1, limit=8)
