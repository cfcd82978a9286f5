"""A training step of a tensor-parallel transformer on 2x4 devices, against hand ports."""

import re
import statistics
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from maps import IS_OLD, enter_mesh, grid, hand_port, place, xmap
from timing import medians, seconds

DEVICES = 8
LAYERS, WIDTH, SHARDS, LENGTH, BATCH = 4, 256, 4, 64, 8
HEAD = WIDTH // SHARDS
SHAPES = dict(qkv=(WIDTH, 3 * HEAD), out=(HEAD, WIDTH), up=(WIDTH, WIDTH), down=(WIDTH, WIDTH))


def shard_boundaries(axis):
    """Megatron's two operators: each is the other's gradient."""
    enter = jax.custom_vjp(lambda x: x)
    enter.defvjp(lambda x: (x, None), lambda _, g: (lax.psum(g, axis),))
    leave = jax.custom_vjp(lambda x: lax.psum(x, axis))
    leave.defvjp(lambda x: (leave(x), None), lambda _, g: (g,))
    return enter, leave


def normalised(x):
    return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def shard_of_layer(w, x):
    q, k, v = jnp.split(x @ w["qkv"], 3, -1)
    scores = jnp.where(np.tri(LENGTH, dtype=bool), q @ k.T / HEAD**0.5, -1e9)
    return jax.nn.softmax(scores) @ v @ w["out"] + jax.nn.gelu(x @ w["up"]) @ w["down"]


def loss(layer, params, sequence):
    x = sequence[:-1]
    for w in params:
        x = x + layer(w, normalised(x))
    return jnp.mean((x - sequence[1:]) ** 2)


def layer_over(axis):
    enter, leave = shard_boundaries(axis)
    return lambda w, x: leave(shard_of_layer(w, enter(x)))


def updated(params, gradient):
    return [{name: w[name] - 0.01 * g[name] for name in w} for w, g in zip(params, gradient)]


def batch_gradient(layer, params, batch):
    return jax.value_and_grad(lambda p: jax.vmap(partial(loss, layer, p))(batch).mean())(params)


def with_xmap():
    """As old code has it: a gradient for each example, then their mean."""

    def step(params, sequence):
        each = jax.value_and_grad(partial(loss, layer_over("shard")))(params, sequence)
        value, gradient = lax.pmean(each, "batch")
        return value, updated(params, gradient)

    shard, batch = ["shard", ...], ["batch", ...]
    return xmap(step, (shard, batch), ({}, shard), axis_resources={"shard": "mp", "batch": "dp"})


def with_shard_map(mesh):
    """As a careful person would port it: one gradient for each device's batch."""
    from jax.sharding import PartitionSpec as P

    def step(params, batch):
        params = jax.tree.map(lambda x: x[0], params)
        value, gradient = lax.pmean(batch_gradient(layer_over("mp"), params, batch), "dp")
        return value, jax.tree.map(lambda x: x[None], updated(params, gradient))

    return hand_port(step, mesh, (P("mp"), P("dp")), (P(), P("mp")))


def whole_step():
    def layer(w, x):
        return jax.vmap(shard_of_layer, (0, None))(w, x).sum(0)

    def step(params, batch):
        value, gradient = batch_gradient(layer, params, batch)
        return value, updated(params, gradient)

    return step


def with_pjit():
    from compat import PartitionSpec as P
    from compat import pjit

    return pjit(whole_step(), (P("mp"), P("dp")), (None, P("mp")))


def with_jit(mesh):
    from jax.sharding import Mesh, NamedSharding
    from jax.sharding import PartitionSpec as P

    whole, mp, dp = (NamedSharding(Mesh(*mesh), spec) for spec in (P(), P("mp"), P("dp")))
    return jax.jit(whole_step(), in_shardings=(mp, dp), out_shardings=(whole, mp))


def footprint(function, args):
    compiled = function.lower(*args).compile()
    kinds = "all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter"
    count = len(re.findall(rf" ({kinds})(-start)?\(", compiled.as_text()))
    return f"{count} collectives and {compiled.memory_analysis().temp_size_in_bytes / 1e6:.1f} MB"


def first_call(make, args):
    jax.clear_caches()
    return seconds(lambda: make()(*args))


def measure():
    mesh, random = grid(dp=2, mp=SHARDS), np.random.default_rng(0)
    params = [
        {n: random.standard_normal((SHARDS, *s), np.float32) / 32 for n, s in SHAPES.items()}
        for _ in range(LAYERS)
    ]
    batch = random.standard_normal((BATCH, LENGTH + 1, WIDTH), np.float32)
    args = place(params, mesh, "mp"), place(batch, mesh, "dp")
    with enter_mesh(*mesh):
        if IS_OLD:
            step = partial(with_xmap(), *args)
            yield "xmap, first call", {"old": seconds(step)}
            yield "xmap, step", medians({"old": step})
            return
        for kind, ours, port in [
            ("xmap", with_xmap, with_shard_map),
            ("pjit", with_pjit, with_jit),
        ]:
            yield from compare(kind, {"ours": ours, "hand port": partial(port, mesh)}, args)


def compare(kind, makers, args):
    firsts = [{name: first_call(make, args) for name, make in makers.items()} for _ in range(5)]
    yield f"{kind}, first call", {n: statistics.median(f[n] for f in firsts) for n in makers}
    steps = {name: make() for name, make in makers.items()}
    close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)
    jax.tree.map(close, *(step(*args) for step in steps.values()))
    times = medians({name: partial(step, *args) for name, step in steps.items()}, 101, limit=15)
    note = ", against ".join(footprint(step, args) for step in steps.values())
    yield f"{kind}, step", {**times, "note": note}
