"""What real releases give for the example of each changed behaviour, and for many random draws.

`python old_behaviours.py PYTHON...` adds to old_behaviours.json the answers that it lacks from the
JAX in each of those interpreters. They may be too old to import `compat`, so they get JSON.
"""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

RECORDED = Path(__file__).with_suffix(".json")

SET_UP = """
import copy, jax, jax.numpy as jnp, numpy as np
import jax.experimental, jax.flatten_util, jax.scipy.linalg, jax.scipy.special, jax.scipy.stats
from jax import lax, nn, random, scipy as jsp
key = random.PRNGKey(7)
x = jnp.array([-2.5, -1.0, 0.0, 0.5, 1.5, 3.0, 6.0])
i = jnp.array([3, 1, 2, 1, 0])
m = jnp.array(np.sin(np.arange(12.0) ** 2).reshape(3, 4), "float32")
s = jnp.array([[4.0, 1.0], [1.0, 3.0]])
import json, types
try:
    from jax.experimental import mesh_utils, multihost_utils
    from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
    mesh = Mesh(np.reshape(jax.devices(), (4, 2)), ("a", "b"))
except ImportError:
    pass
def on_each_device(function):
    if hasattr(jax, "shard_map"):
        mapped = jax.shard_map(function, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))
    else:
        from jax.experimental.shard_map import shard_map
        mapped = shard_map(function, mesh, P("a", "b"), P("a", "b"))
    return jax.jit(mapped)(np.arange(16.0).reshape(8, 2))
def abstract_mesh(name, size):
    try:
        return jax.sharding.AbstractMesh((size,), (name,))
    except (TypeError, ValueError):
        return jax.sharding.AbstractMesh(((name, size),))
def order_on(platform, kind, grid):
    common = dict(platform=platform, device_kind=kind, core_on_chip=0)
    places = enumerate(np.ndindex(*grid[::-1]))
    devices = [
        types.SimpleNamespace(id=n, coords=place[::-1], **common) for n, place in places
    ]
    return [device.id for device in mesh_utils.create_device_mesh([len(devices)], devices[::-1])]
def gradient(function, argument):
    return jax.grad(lambda value: function(value).sum())(argument)
def in_64_bits(function):
    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
        return np.asarray(function())
"""
#: Haiku hands its first draw the second half of the key.
AS_HAIKU_DRAWS = "random.normal(random.split(key)[1], (5,), jnp.bfloat16)"
#: Beside the rows' own examples.
DRAWS = [
    AS_HAIKU_DRAWS,
    "random.normal(key, (5,), 'float16')",
    "random.truncated_normal(key, -2, 2, (5,), jnp.bfloat16)",
    "random.bernoulli(key, jnp.bfloat16(0.5), (16,))",
    "random.categorical(key, jnp.zeros(50, jnp.bfloat16), shape=(8,))",
    "random.categorical(key, jnp.zeros(50, 'float16'), shape=(8,))",
    "nn.initializers.lecun_normal()(key, (3, 2), jnp.bfloat16)",
    "nn.initializers.glorot_uniform()(key, (3, 2), 'float16')",
    "random.dirichlet(key, jnp.array([0.3, 0.5, 2.0]), (2,))",
    "jax.vmap(random.poisson)(random.split(key, 3), jnp.array([0.5, 12.0, 300.0]))",
    "random.randint(key, (8,), -300, 300, 'int16')",
    "random.permutation(key, 9)",
    "random.choice(key, 7, (3,), False, abs(x) + 1)",
    "random.categorical(random.split(key, 1), jnp.zeros(1000), shape=())",
    "jax.vmap(lambda k: random.normal(k[None, None], (2,)))(random.split(key))",
    "nn.initializers.lecun_normal()(key[None], (3, 2))",
]


def describe(value):
    """The value as JSON would hold it."""
    import numpy as np

    if isinstance(value, (list, tuple)):
        return [describe(item) for item in value]
    if not hasattr(value, "dtype"):
        return repr(value)
    array = np.asarray(value)
    parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
    numbers = np.concatenate([part.astype("float64").ravel() for part in parts])
    digits = [float(f"{number:.8g}") if number % 1 else number for number in numbers.tolist()]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": digits}


def agree(a, b):
    """Whether two descriptions are of the same value. 16-bit floats may differ in the last bit."""
    import numpy as np

    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(agree, a, b))
    if not (isinstance(a, dict) and isinstance(b, dict)):
        return a == b
    if (a["dtype"], a["shape"]) != (b["dtype"], b["shape"]):
        return False
    tolerance = {"bfloat16": 2**-7, "float16": 2**-10}.get(a["dtype"], 2e-5)
    return np.allclose(a["values"], b["values"], tolerance, 1e-7, equal_nan=True)


def evaluate(expression, namespace):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return describe(eval(expression, namespace))
        except Exception:
            return "raises"


def names():
    namespace = {}
    exec(SET_UP, namespace)
    return namespace


def answer():
    namespace, values = names(), {}
    jax = namespace["jax"]
    for expression, known in json.load(sys.stdin).items():
        if jax.__version__ not in known:
            if "jax_threefry_partitionable" in jax.config.values:
                # Otherwise the change of stream would hide each change of a sampler.
                is_new = "PRNGKey" in expression and not jax.__version__.startswith(
                    ("0.3.", "0.4.")
                )
                jax.config.update("jax_threefry_partitionable", is_new)
            values[expression] = evaluate(expression, namespace)
    print(json.dumps([jax.__version__, values]))


def record(pythons):
    from packaging.version import Version

    from compat._catalog import CHANGES

    expressions = [change.example for change in CHANGES if change.example] + DRAWS
    known = load() if RECORDED.exists() else {}
    table = {expression: known.get(expression, {}) for expression in expressions}
    variables = {**os.environ, "XLA_FLAGS": "--xla_force_host_platform_device_count=8"}
    for python in pythons:
        asked = json.dumps(table).encode()
        printed = subprocess.check_output([python, __file__], input=asked, env=variables)
        release, values = json.loads(printed)
        for expression, value in values.items():
            table[expression][release] = value
    lines = []
    for expression, values in table.items():
        releases_by_value = {}
        for release in sorted(values, key=Version):
            releases_by_value.setdefault(json.dumps(values[release]), []).append(release)
        answers = [f' "{" ".join(names)}": {value}' for value, names in releases_by_value.items()]
        lines.append(json.dumps(expression) + ": {\n" + ",\n".join(answers) + "}")
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def load():
    """For each expression, the value that each release gave."""
    return {
        expression: {name: value for names, value in answers.items() for name in names.split()}
        for expression, answers in json.loads(RECORDED.read_text()).items()
    }


if __name__ == "__main__":
    record(sys.argv[1:]) if sys.argv[1:] else answer()
