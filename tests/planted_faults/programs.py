"""Honest programs for old JAX, and the faults to plant in them: `python programs.py NAME`.

The variable PLANTED names a fault. With `--size`, it prints how many times the call's own noise
that fault is, measured here with NumPy and not by verify.
"""

import contextlib
import os
import sys

import jax
import jax.numpy as jnp
import numpy as np
from catalog import DEVICES, PROGRAMS, STEPS
from jax import lax

tree_map = getattr(jax.tree_util, "tree_multimap", None) or jax.tree_util.tree_map
RANDOM, MOVES = np.random.RandomState(31), np.random.RandomState(0)
WIDTH, BATCH, LENGTH = 32, 5, 7


def draw(*shape):
    return RANDOM.standard_normal(shape).astype("float32")


class Plant:
    """The places in a step where a fault can go."""

    def __init__(self, fault):
        self.fault = fault

    def key(self, key):
        return jax.random.fold_in(key, 1) if self.fault == "other stream" else key

    def mean(self, tree):
        return tree if self.fault == "no psum" else lax.pmean(tree, "i")

    def gradient(self, tree):
        scale = {"x 1.01": 1.01, "x 2": 2, "x 1/devices": 1 / DEVICES}.get(self.fault, 1)
        tree = tree_map(lambda each: each * scale, tree)
        if self.fault == "changed row":
            tree["a"] = tree["a"].at[3].set(0)
        if self.fault == "swapped rows":
            tree["a"] = tree["a"][np.array([0, 2, 1, *range(3, WIDTH)])]
        return tree


# Models: from weights, a key and a batch to logits


def gated(w, key, x):
    x = x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)
    return (jax.nn.silu(x @ w["a"] + w["bias"]) * (x @ w["c"])) @ w["b"]


def heads(w, key, x):
    """Attention with a bias on the keys, whose gradient is nothing but rounding."""
    split = lambda y: y.reshape(BATCH, LENGTH, 4, -1)
    normed = (x - x.mean(-1, keepdims=True)) / (x.std(-1, keepdims=True) + 1e-3)
    queries, keys = split(normed @ w["a"]), split(normed @ w["c"] + w["bias"])
    scores = jnp.einsum("bqhd,bkhd->bhqk", queries, keys) / 8**0.5
    shares = jax.nn.softmax(jnp.where(np.tri(LENGTH, dtype=bool), scores, -1e4))
    return (x + jnp.einsum("bhqk,bkhd->bqhd", shares, split(normed)).reshape(x.shape)) @ w["b"]


def convolution(w, key, x):
    """With dropout."""
    kernel, layout = jnp.stack([w["a"], w["c"]]), ("NWC", "WIO", "NWC")
    hidden = lax.conv_general_dilated(x, kernel, (1,), "SAME", dimension_numbers=layout)
    is_kept = jax.random.bernoulli(key, 0.9, hidden.shape)
    return (jax.nn.elu(hidden + w["bias"]) * is_kept / 0.9) @ w["b"]


def batch_norm(w, key, x):
    for name in "ac":
        x = x @ w[name]
        mean, square = lax.pmean((x.mean((0, 1)), (x * x).mean((0, 1))), "i")
        x = jax.nn.leaky_relu((x - mean) / jnp.sqrt(square - mean**2 + 1e-3) + w["bias"])
    return x @ w["b"]


def mixer(w, key, x):
    normed = lambda y: (y - y.mean(-1, keepdims=True)) * lax.rsqrt(y.var(-1, keepdims=True) + 1e-3)
    x += jnp.einsum("bld,lm->bmd", normed(x), w["c"][:LENGTH, :LENGTH])
    return (x + jax.nn.gelu(normed(x) @ w["a"] + w["bias"])) @ w["b"]


def linear_attention(w, key, x):
    queries, keys = jax.nn.elu(x @ w["a"] + w["bias"]) + 1, jax.nn.sigmoid(x @ w["c"])
    memory = jnp.einsum("blk,bld->bkd", keys, x)
    return (queries @ memory / (queries * keys.sum(1, keepdims=True)).sum(-1)[..., None]) @ w["b"]


def skipping(w, key, x):
    """Three blocks with shared weights, of which each example skips some at random."""
    for is_used in jax.random.bernoulli(key, 0.8, (3, BATCH, 1, 1)):
        x += is_used * 0.3 * (jnp.tanh(x @ w["a"] + w["bias"]) @ w["c"])
    return x @ w["b"]


def experts(w, key, x):
    scores, chosen = lax.top_k(x @ w["c"][:, :8], 3)
    gates = (jax.nn.one_hot(chosen, 8, dtype=x.dtype) * jax.nn.softmax(scores)[..., None]).sum(2)
    return (jnp.repeat(gates, WIDTH // 8, -1) * jax.nn.softplus(x @ w["a"] + w["bias"])) @ w["b"]


# Optimizers: from weights, gradients and two moments to their next values


def sgd(w, g, m, v):
    return 0.9999 * w - 0.2 * g, m, v


def nesterov(w, g, m, v):
    m = 0.8 * m + g
    return w - 0.1 * (g + 0.8 * m), m, v


def adam(w, g, m, v):
    m, v = m + 0.1 * (g - m), v + 0.05 * (g * g - v)
    return w - 2e-3 * (m * lax.rsqrt(v + 1e-12) + 0.1 * w), m, v


def rmsprop(w, g, m, v):
    v = 0.9 * v + 0.1 * g * g
    return w - 5e-3 * g / (jnp.sqrt(v) + 1e-4), m, v


def layerwise(w, g, m, v):
    """Momentum, with a step that is scaled by the norms of the whole array."""
    m, norm = 0.9 * m + g, lambda x: jnp.sqrt((x * x).sum()) + 1e-3
    return w - 0.02 * norm(w) / norm(m) * m, m, v


def adafactor(w, g, m, v):
    v = 0.7 * v + 0.3 * (g * g + 1e-30)
    factored = v.sum(1, keepdims=True) * v.sum(0) / v.sum() if g.ndim == 2 else v
    root_mean_square = lambda x: jnp.sqrt((x * x).mean())
    update = g / jnp.sqrt(factored)
    m = 0.9 * m + 0.1 * update / jnp.maximum(1, root_mean_square(update))
    return w - 0.03 * jnp.maximum(1e-3, root_mean_square(w + 1e-9)) * m, m, v


# Steps of one device: from its state, a key and a batch to the next state


def training(program, plant):
    model, optimizer = globals()[program.model], globals()[program.optimizer]

    def step(state, key, x):
        key, other = jax.random.split(plant.key(key))
        noisy = x + 0.05 * jax.random.normal(other, x.shape)
        targets = jax.nn.softmax(3 * x[..., ::-1])

        def loss(w):
            w, given = tree_map(lambda each: each.astype(program.computes_in), (w, noisy))
            logits = model(w, key, given).astype("float32")
            return -(targets * jax.nn.log_softmax(logits)).sum(-1).mean()

        value, g = jax.value_and_grad(loss)(state["w"])
        g = plant.gradient(plant.mean(tree_map(lambda each: each.astype("float32"), g)))
        w, m, v = (state[name] for name in "wmv")
        new = {k: optimizer(w[k], g[k].astype(w[k].dtype), m[k], v[k]) for k in w}
        return {name: {k: new[k][at] for k in w} for at, name in enumerate("wmv")}, value

    return step


def sampling(program, plant):
    """It draws from the five likeliest tokens, and learns to prefer the low ones."""

    def step(state, key, x):
        def loss(w):
            logits = gated(w, key, x) / 0.7
            is_likely = logits >= lax.top_k(logits, 5)[0][..., -1:]
            tokens = jax.random.categorical(plant.key(key), jnp.where(is_likely, logits, -jnp.inf))
            scores = (jax.nn.log_softmax(logits) * jax.nn.one_hot(tokens, WIDTH)).sum(-1)
            return (scores * (tokens / WIDTH - 0.5)).mean(), tokens

        g, tokens = jax.grad(loss, has_aux=True)(state["w"])
        g = plant.gradient(plant.mean(g))
        return {**state, "w": tree_map(lambda w, g: w - 0.3 * g, state["w"], g)}, tokens

    return step


def duffing(program, plant):
    """Driven oscillators in two wells, weakly coupled over devices. The force takes the faults."""

    def step(state, key, x):
        phases = 6.28 * jax.random.uniform(plant.key(key), (WIDTH, WIDTH))

        def advance(carry, time):
            place, speed = carry
            force = place - place**3 + 0.5 * jnp.cos(1.2 * time + phases) + 0.05 * plant.mean(place)
            speed += 0.05 * (plant.gradient({"a": force})["a"] - 0.3 * speed)
            return (place + 0.05 * speed, speed), None

        (a, c), _ = lax.scan(advance, (state["w"]["a"], state["w"]["c"]), 0.05 * jnp.arange(300))
        return {**state, "w": {**state["w"], "a": a, "c": c}}, (c * c).mean()

    return step


def mapped(kind, step, stack):
    if kind == "pmap":
        return jax.pmap(step, "i", donate_argnums=0)
    if kind == "soft_pmap":
        return jax.soft_pmap(step, "i")
    devices = np.array(jax.devices())
    if kind == "xmap":
        from jax.experimental import maps

        stack.enter_context(getattr(maps, "mesh", maps.Mesh)(devices, ("d",)))
        return maps.xmap(step, ["i", ...], ["i", ...], axis_resources={"i": "d"})
    from jax.sharding import Mesh, PartitionSpec

    if kind == "pjit":
        from jax.experimental.pjit import pjit

        stack.enter_context(Mesh(devices, ("d",)))
        return pjit(jax.vmap(step, axis_name="i"), PartitionSpec("d"), PartitionSpec("d"))
    from jax.experimental.shard_map import shard_map

    def on_shard(*args):
        return tree_map(lambda each: each[None], step(*tree_map(lambda each: each[0], args)))

    spec = PartitionSpec("i")
    return jax.jit(shard_map(on_shard, Mesh(devices, ("i",)), spec, spec, check_rep=False))


def size_of_fault(honest, faulty, inputs, unit):
    """In the result where that is most: the largest change over the largest noise."""

    def changes(step, state, key, x):
        flat = lambda tree: [
            np.asarray(e).astype("float64") for e in jax.tree_util.tree_leaves(tree)
        ]
        before = flat(state)
        after = flat(step(state, key, x))
        return [each - old for each, old in zip(after, [*before, 0])]

    def move(each):
        ways = MOVES.choice([-1, 1], each.shape) * (each.dtype.kind != "u")
        places = unit * 2.0 ** (np.frexp(each.astype("float64"))[1] - 1) * (each != 0)
        return (each.astype("float64") + ways * places).astype(each.dtype)

    def largest(results):
        return np.array([abs(each - old).max() for each, old in zip(results, base)])

    base = changes(honest, *inputs)
    noise = np.max([largest(changes(honest, *tree_map(move, inputs))) for _ in range(4)], 0)
    return (largest(changes(faulty, *inputs)) / (noise + 1e-300)).max()


def main(name, wants_size):
    program, stack = PROGRAMS[name], contextlib.ExitStack()
    build = lambda fault: mapped(program.map, globals()[program.step](program, Plant(fault)), stack)
    w = {**{k: draw(WIDTH, WIDTH) / 5 for k in "abc"}, "bias": np.zeros(WIDTH, "float32")}
    w = tree_map(lambda each: np.stack([each] * DEVICES).astype(jnp.dtype(program.stores_in)), w)
    state = {"w": w, "m": tree_map(np.zeros_like, w), "v": tree_map(np.zeros_like, w)}
    step, sizes = build(os.environ.get("PLANTED")), []
    honest = build(None) if wants_size else step
    for number in range(3 if wants_size else STEPS):
        keys = np.asarray(jax.random.split(jax.random.PRNGKey(number), DEVICES))
        inputs = state, keys, draw(DEVICES, BATCH, LENGTH, WIDTH)
        if wants_size:
            unit = float(jnp.finfo(program.computes_in).eps)
            sizes.append(size_of_fault(honest, step, tree_map(np.array, inputs), unit))
        state, _ = honest(*inputs)
    if wants_size:
        print(max(sizes))


if __name__ == "__main__":
    main(sys.argv[1], "--size" in sys.argv)
