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
RANDOM = np.random.RandomState(7)
WIDTH, BATCH, LENGTH = 24, 6, 5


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


# Models: from weights, a key and a batch to a prediction


def mlp(w, key, x):
    return jnp.tanh(x @ w["a"] + w["bias"]) @ w["b"]


def attention(w, key, x):
    scores = (x @ w["a"]) @ (x @ w["c"] + w["bias"]).swapaxes(1, 2) / 5
    return (
        jax.nn.softmax(scores - 1e9 * np.triu(np.ones((LENGTH, LENGTH)), 1).astype(x.dtype))
        @ x
        @ w["b"]
    )


def dropout(w, key, x):
    hidden = jax.nn.relu(x @ w["a"] + w["bias"])
    return jnp.where(jax.random.bernoulli(key, 0.8, hidden.shape), hidden / 0.8, 0) @ w["b"]


def batch_norm(w, key, x):
    hidden = x @ w["a"] + w["bias"]
    centred = hidden - lax.pmean(hidden.mean((0, 1)), "i")
    variance = lax.pmean((centred**2).mean((0, 1)), "i")
    return jax.nn.relu(centred * lax.rsqrt(variance + 1e-5)) @ w["b"]


def routing(w, key, x):
    gates, chosen = lax.top_k(jax.nn.softmax(x @ w["c"][:, :6]), 2)
    experts = jax.nn.gelu(x @ w["a"] + w["bias"]).reshape(*x.shape[:2], 6, 4)
    picked = jnp.take_along_axis(experts, chosen[..., None], 2) * gates[..., None]
    return picked.sum(2) @ w["b"][:4]


# Optimizers: from weights, gradients and two moments to their next values


def sgd(w, g, m, v):
    return w - 0.05 * g, m, v


def momentum(w, g, m, v):
    m = 0.9 * m + g
    return w - 0.02 * (m + 1e-4 * w), m, v


def adam(w, g, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - 3e-4 * m / (jnp.sqrt(v) + 1e-8), m, v


def adafactor(w, g, m, v):
    squares = g * g + 1e-30
    if g.ndim == 2:
        squares = jnp.outer(squares.mean(1), squares.mean(0)) / squares.mean()
    v = 0.8 * v + 0.2 * squares
    update = g * lax.rsqrt(v)
    return w - 1e-2 * update / jnp.maximum(1, jnp.sqrt((update**2).mean())), m, v


# Steps of one device: from its state, a key and a batch to the next state


def training(program, plant):
    model, optimizer = globals()[program.model], globals()[program.optimizer]

    def step(state, key, x):
        key, other = jax.random.split(plant.key(key))
        noisy = x + 0.1 * jax.random.uniform(other, x.shape)

        def loss(w):
            w, given = tree_map(lambda each: each.astype(program.computes_in), (w, noisy))
            return ((model(w, key, given).astype("float32") - jnp.roll(x, 1, -1)) ** 2).mean()

        value, g = jax.value_and_grad(loss)(state["w"])
        g = plant.gradient(plant.mean(tree_map(lambda each: each.astype("float32"), g)))
        w, m, v = (state[name] for name in "wmv")
        new = {k: optimizer(w[k], g[k].astype(w[k].dtype), m[k], v[k]) for k in w}
        return {name: {k: new[k][at] for k in w} for at, name in enumerate("wmv")}, value

    return step


def sampling(program, plant):
    """It draws tokens, and learns from them by their score."""

    def step(state, key, x):
        def loss(w):
            def next_token(token, key):
                logits = 3 * jnp.tanh(w["a"][token] * 4 + x[:, 0]) @ w["b"]
                token = jax.random.categorical(key, logits)
                return token, (token, jax.nn.log_softmax(logits)[np.arange(BATCH), token])

            keys = jax.random.split(plant.key(key), 12)
            tokens, scores = lax.scan(next_token, jnp.zeros(BATCH, "int32"), keys)[1]
            return -(scores * (tokens % 2)).mean(), tokens

        g, tokens = jax.grad(loss, has_aux=True)(state["w"])
        g = plant.gradient(plant.mean(g))
        return {**state, "w": tree_map(lambda w, g: w - 0.1 * g, state["w"], g)}, tokens

    return step


def lorenz(program, plant):
    """Lorenz's system of 1996, with the devices weakly coupled. Its slope takes the faults."""

    def step(state, key, x):
        forcing = 8 + jax.random.uniform(plant.key(key), (WIDTH, 1))

        def slope(y):
            own = (jnp.roll(y, -1, 0) - jnp.roll(y, 2, 0)) * jnp.roll(y, 1, 0) - y + forcing
            return plant.gradient({"a": own + 0.1 * plant.mean(y)})["a"]

        def advance(_, y):
            return y + 0.01 * slope(y + 0.005 * slope(y))

        y = lax.fori_loop(0, 200, advance, state["w"]["a"])
        return {**state, "w": {**state["w"], "a": y}}, y.mean()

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
        ways = np.random.choice([-1, 1], each.shape) * (each.dtype.kind != "u")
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
