"""What restoring old behaviour adds to an eager call: python benchmarks/restoring.py [RELEASE]

Rounds of 50 calls alternate between the function as it was before `install` and as it is after.
Each figure is the least processor time of 200 rounds.
"""

import sys
import time
import timeit

import jax
import jax.numpy as jnp
import numpy as np

import compat

VALUES = {"key": jax.random.PRNGKey(0), "x": jnp.arange(4.0), "i": jnp.arange(4), "m": jnp.eye(4)}
OWNERS = {"Array": type(VALUES["x"]), "jnp": jnp, "nn": jax.nn, "random": jax.random}
CALLS = [
    "Array.__add__(x, x)",
    "Array.__eq__(x, x)",
    "Array.sum(x)",
    "Array.reshape(x, 2, 2)",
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
    "nn.softmax(x)",
    "nn.log_softmax(x)",
    "nn.relu6(x)",
    "nn.one_hot(i, 4)",
    "random.PRNGKey(0)",
    "random.fold_in(key, 1)",
    "random.normal(key, (4,), 'bfloat16')",
    "random.randint(key, (4,), 0, 9)",
    "random.poisson(key, 3.0, (4,))",
]


def bound(call):
    """A timer for the call, with the function that its name has now."""
    name, _, arguments = call.partition("(")
    names = {**VALUES, "function": eval(name, dict(OWNERS))}
    return timeit.Timer(f"function({arguments}", timer=time.process_time, globals=names)


if __name__ == "__main__":
    plain = {call: bound(call) for call in CALLS}
    compat.install(sys.argv[1] if sys.argv[1:] else "0.2.12")
    for call in CALLS:
        timers = plain[call], bound(call)
        before, after = np.min([[t.timeit(50) for t in timers] for _ in range(200)], 0) / 50 * 1e6
        print(f"{call:40}{before:8.1f} µs {after - before:+7.1f}")
