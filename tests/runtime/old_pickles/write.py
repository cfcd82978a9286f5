"""Run under a real old JAX, this writes what that release pickles: `python write.py`.

RELEASE.pickle holds a dict from a name to a pickle of its own, so that each can be loaded alone.
RELEASE.json says what each held. The Optax and Haiku entries need those libraries.
"""

import builtins
import contextlib
import importlib
import json
import os
import pickle
from pathlib import Path

SET_UP = """
import jax, jax.numpy as jnp, numpy as np
x = jnp.arange(6.0).reshape(2, 3) / 4
params = {"w": x, "b": jnp.ones(3)}
def stepped(optimizer):
    return optimizer.update({"w": x}, optimizer.init({"w": x}), {"w": x})[1]
def split_by_pjit():
    pjit, maps = module("jax.experimental.pjit"), module("jax.experimental.maps")
    spec = pjit.PartitionSpec("a")
    with maps.Mesh(np.array(jax.devices()[:2]), ("a",)):
        return pjit.pjit(abs, spec, spec)(x)
def split_by_device_put():
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("a",))
    return jax.device_put(x, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("a")))
def haiku_parameters():
    hk = module("haiku")
    return hk.transform(lambda x: hk.Linear(2)(x)).init(jax.random.PRNGKey(0), x)
"""
CONTENTS = {
    "array": "x",
    "types": "[x.astype(t) for t in 'bool int8 uint32 float16 complex64'.split()]",
    "bfloat16": "x.astype(jnp.bfloat16)",
    "bfloat16 on the host": "np.asarray(x, jnp.bfloat16), np.asarray(x, jnp.bfloat16)[0, 1]",
    "float8": "x.astype(jnp.float8_e4m3fn)",
    "weak": "jnp.asarray(2.0), jnp.asarray(2), jnp.full(2, 1.5)",
    "empty": "x[:0]",
    "transposed": "x.T",
    "key": "jax.random.PRNGKey(7)",
    "typed key": "jax.random.key(7)",
    "custom key": "(lambda p: p.seed_with_impl(p.threefry_prng_impl, 7))(module('jax.prng'))",
    "typed keys": "jax.random.split(jax.random.key(7))",
    "rbg key": "jax.random.key(7, impl='rbg')",
    "result of pmap": "jax.pmap(lambda v: v + 1)(x)",
    "replicated": "jax.device_put_replicated(params, jax.devices()[:2])",
    "result of pjit": "split_by_pjit()",
    "sharded": "split_by_device_put()",
    "dtypes": "jnp.float32, jnp.int8",
    "the dtype bfloat16": "jnp.bfloat16, np.dtype(jnp.bfloat16)",
    "shapes": "jax.eval_shape(lambda: params)",
    "partition spec": "module('jax.interpreters.pxla').PartitionSpec('a', None)",
    "new partition spec": "jax.sharding.PartitionSpec('a', None)",
    "haiku": "haiku_parameters()",
    "haiku mapping": "module('haiku').data_structures.to_immutable_dict({'layer': params})",
    **{
        f"optax {name}": f"(lambda optax: stepped(optax.{make}))(module('optax'))"
        for name, make in {
            "adamw": "adamw(optax.cosine_decay_schedule(0.1, 9))",
            "adafactor": "adafactor(0.1, min_dim_size_to_factor=2)",
            "chain": "chain(optax.clip_by_global_norm(1.0), optax.sgd(0.1, 0.9), optax.ema(0.5))",
            "dpsgd": "differentially_private_aggregate(1.0, 0.0, 7)",
            "factored": "scale_by_factored_rms(min_dim_size_to_factor=2)",
            "inject": "inject_hyperparams(optax.sgd)(0.1)",
            "masked": "masked(optax.adam(0.1), {'w': True})",
            "maybe": "maybe_update(optax.adam(0.1), lambda step: True)",
            "steps": "MultiSteps(optax.adam(0.1), 2)",
        }.items()
    },
}


def describe(value):
    """The value as JSON would hold it."""
    import jax
    import numpy as np

    if isinstance(value, (type, np.dtype)):
        return np.dtype(value).name
    if isinstance(value, jax.ShapeDtypeStruct):
        return [list(value.shape), value.dtype.name]
    if hasattr(value, "keys"):
        return {key: describe(value[key]) for key in value}
    if isinstance(value, (list, tuple)) or type(value).__name__ in ("PartitionSpec", "P"):
        return [describe(item) for item in value]
    if type(value).__name__.startswith("PRNGKeyArray"):
        draw = lambda key: jax.random.uniform(key, (2,))
        with_old_stream = getattr(jax, "threefry_partitionable", contextlib.nullcontext)
        with with_old_stream(False):
            return ["draws", describe(jax.vmap(draw)(value) if value.shape else draw(value))]
    if not hasattr(value, "dtype"):
        return value
    return {
        "on the host": isinstance(value, (np.ndarray, np.generic)),
        "dtype": value.dtype.name,
        "weak": bool(getattr(getattr(value, "aval", None), "weak_type", False)),
        "values": np.asarray(value).real.astype("float64").tolist(),
    }


def write():
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
    import jax

    # Until JAX 0.4.7 the type claimed to be a builtin, and this is how people got it pickled.
    builtins.bfloat16 = jax.numpy.dtype(jax.numpy.bfloat16).type
    namespace = {"module": importlib.import_module}
    exec(SET_UP, namespace)
    pickles, described = {}, {}
    for name, expression in CONTENTS.items():
        try:
            pickled = pickle.dumps(eval(expression, namespace), 4)
            described[name] = describe(pickle.loads(pickled))
        except Exception as error:
            print(f"{jax.__version__} cannot pickle {name}: {error!r:.70}")
        else:
            pickles[name] = pickled
    here = Path(__file__).parent
    (here / f"{jax.__version__}.pickle").write_bytes(pickle.dumps(pickles, 4))
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in described.items()]
    (here / f"{jax.__version__}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write()
