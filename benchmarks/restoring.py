"""What restoring old behaviour adds to an eager call: python benchmarks/restoring.py [RELEASE]

Each figure is the least processor time of 60 rounds of 100 calls, with and without `install`.
"""

import sys
import time
import timeit

import jax
import jax.numpy as jnp
import numpy as np

import compat

NAMES = {
    "jax": jax,
    "jnp": jnp,
    "np": np,
    "key": jax.random.PRNGKey(0),
    "x": jnp.arange(4.0),
    "i": jnp.arange(4),
    "m": jnp.eye(4),
}
CALLS = [
    "x + x",
    "x == x",
    "x.sum()",
    "x.reshape(2, 2)",
    "isinstance(x, jnp.ndarray)",
    "jnp.asarray(x)",
    "jnp.array(x)",
    "jnp.zeros(4)",
    "jnp.arange(4)",
    "jnp.where(x, x, x)",
    "jnp.clip(x, 0, 1)",
    "jnp.floor(x)",
    "jnp.floor(i)",
    "jnp.sign(x)",
    "jnp.sort(x)",
    "jnp.take(x, i)",
    "jnp.take_along_axis(x, i, 0)",
    "jnp.linalg.solve(m, x)",
    "jax.nn.softmax(x)",
    "jax.nn.log_softmax(x)",
    "jax.nn.relu6(x)",
    "jax.nn.one_hot(i, 4)",
    "jax.random.PRNGKey(0)",
    "jax.random.fold_in(key, 1)",
    "jax.random.normal(key, (4,), 'bfloat16')",
    "jax.random.randint(key, (4,), 0, 9)",
    "jax.random.poisson(key, 3.0, (4,))",
]


def microseconds():
    times = {}
    for call in CALLS:
        timer = timeit.Timer(call, timer=time.process_time, globals=NAMES)
        timer.timeit(3)
        times[call] = min(timer.repeat(60, 100)) * 1e4
    return times


if __name__ == "__main__":
    plain = microseconds()
    with compat.install(sys.argv[1] if sys.argv[1:] else "0.2.12"):
        restored = microseconds()
    for call in CALLS:
        print(f"{call:44}{plain[call]:8.1f} µs {restored[call] - plain[call]:+7.1f}")
