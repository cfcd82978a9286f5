"""Training steps under the old shard_map, on 8 devices, against a hand port to today's.

Each port leaves JAX's check on. Its results are compared with ours before anything is timed.
"""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import tree_map
from maps import IS_OLD
from timing import medians

DEVICES, LAYERS, BATCH, WIDTH = 8, 4, 256, 256


def loss(layers, x, between=lambda x: x):
    for up, down, bias in layers:
        x = x + between(jax.nn.gelu(x @ up) @ down) + bias
    return jnp.mean(x**2)


def descend(layers, gradients):
    return tree_map(lambda weight, gradient: weight - 1e-3 * gradient, layers, gradients)


def data_parallel(layers, x):
    return descend(layers, lax.pmean(jax.grad(loss)(layers, x), "data"))


def data_parallel_port(layers, x):
    return descend(layers, jax.grad(lambda *args: lax.pmean(loss(*args), "data"))(layers, x))


def accumulated(layers, x, start=lambda layers: layers):
    own = start(layers)
    add = lambda total, x: (tree_map(jnp.add, total, jax.grad(loss)(own, x)), None)
    total, _ = lax.scan(add, tree_map(jnp.zeros_like, own), x.reshape(4, -1, WIDTH))
    return descend(layers, lax.pmean(total, "data"))


def tensor_parallel_loss(layers, x):
    return lax.pmean(loss(layers, x, partial(lax.psum, axis_name="model")), "data")


def steps(shard_map, is_port):
    """Each step, and its arguments."""
    P, devices = jax.sharding.PartitionSpec, np.array(jax.devices())
    line = jax.sharding.Mesh(devices, ("data",))
    grid = jax.sharding.Mesh(devices.reshape(2, 4), ("data", "model"))
    inside = partial(shard_map, mesh=line, in_specs=(P(), P("data")), out_specs=P())
    split = [(P(None, "model"), P("model"), P())] * LAYERS
    mapped = shard_map(tensor_parallel_loss, mesh=grid, in_specs=(split, P("data")), out_specs=P())
    outside = lambda layers, x: descend(layers, jax.grad(mapped)(layers, x))
    varying = lambda layers: lax.pcast(layers, "data", to="varying")

    def arguments(mesh, specs):
        rng = np.random.default_rng(0)
        draw = lambda spec, *shape: jax.device_put(
            rng.normal(0, 0.03, shape).astype("float32"), jax.sharding.NamedSharding(mesh, spec)
        )
        layers = [
            (draw(up, WIDTH, 4 * WIDTH), draw(down, 4 * WIDTH, WIDTH), draw(bias, WIDTH))
            for up, down, bias in specs
        ]
        return layers, draw(P("data"), BATCH, WIDTH)

    shared = arguments(line, [(P(),) * 3] * LAYERS)
    return {
        "data parallel, gradient inside": (
            inside(data_parallel_port if is_port else data_parallel),
            shared,
        ),
        "four micro-batches in a `scan`": (
            inside(partial(accumulated, start=varying) if is_port else accumulated),
            shared,
        ),
        "tensor parallel, gradient outside": (outside, arguments(grid, split)),
    }


def collectives(step, arguments):
    text = step.lower(*arguments).as_text()
    return len(re.findall(r"stablehlo\.(all_\w+|reduce_scatter|collective_\w+)", text))


def measure():
    if IS_OLD:
        if jax.__version__.startswith("0.4."):  # the older ones have no shard_map
            from jax.experimental.shard_map import shard_map

            for title, (step, arguments) in steps(shard_map, is_port=False).items():
                yield title, medians({"old": partial(jax.jit(step), *arguments)})
        return
    import compat

    ports = steps(jax.shard_map, is_port=True)
    for title, (step, arguments) in steps(compat.shard_map, is_port=False).items():
        ours, port = jax.jit(step), jax.jit(ports[title][0])
        same = partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-8)
        tree_map(same, ours(*arguments), port(*arguments))
        calls = {"ours": partial(ours, *arguments), "hand port": partial(port, *arguments)}
        counts = collectives(ours, arguments), collectives(port, arguments)
        note = "{} collectives, and {} in the port".format(*counts)
        yield title, {**medians(calls, 201, limit=20), "note": note}
