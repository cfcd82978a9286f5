"""A small tensor-parallel transformer, trained with xmap as one would have in JAX 0.2.12.

Each of four shards holds one attention head and a quarter of the feed-forward layer.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import maps

VOCABULARY, WIDTH, HEAD, LENGTH, SHARDS = 16, 32, 8, 12, 4


@jax.custom_vjp
def enter_shards(x):
    """Every shard starts from the same x, so its gradient is the sum of theirs."""
    return x


enter_shards.defvjp(lambda x: (x, None), lambda _, g: (jax.lax.psum(g, "shard"),))


@jax.custom_vjp
def leave_shards(x):
    """A sum whose gradient, unlike psum's, is not summed again."""
    return jax.lax.psum(x, "shard")


leave_shards.defvjp(lambda x: (leave_shards(x), None), lambda _, g: (g,))


def initialise(key):
    own = jax.random.fold_in(key, jax.lax.axis_index("shard"))

    def weights(key, **shapes):
        keys = jax.random.split(key, len(shapes))
        return {n: jax.random.normal(k, s) / s[0] ** 0.5 for k, (n, s) in zip(keys, shapes.items())}

    shared = weights(key, embed=(VOCABULARY, WIDTH), unembed=(WIDTH, VOCABULARY))
    head = {name: (WIDTH, HEAD) for name in "qkv"}
    return shared, weights(own, **head, out=(HEAD, WIDTH), up=(WIDTH, WIDTH), down=(WIDTH, WIDTH))


def loss(params, tokens):
    shared, own = params
    x = shared["embed"][tokens[:-1]]
    h = enter_shards(x)
    scores = (h @ own["q"]) @ (h @ own["k"]).T / HEAD**0.5
    attention = jax.nn.softmax(jnp.where(jnp.tri(LENGTH) > 0, scores, -1e9)) @ (h @ own["v"])
    x = x + leave_shards(attention @ own["out"] + jax.nn.gelu(h @ own["up"]) @ own["down"])
    log_p = jax.nn.log_softmax(x @ shared["unembed"])
    return -jnp.take_along_axis(log_p, tokens[1:, None], 1).mean()


def step(params, tokens):
    value, gradient = jax.lax.pmean(jax.value_and_grad(loss)(params, tokens), "batch")
    return value, jax.tree_multimap(lambda p, g: p - 0.1 * g, params, gradient)


state = ({}, ["shard", ...])
init = maps.xmap(
    initialise, {}, state, axis_sizes={"shard": SHARDS}, axis_resources={"shard": "mp"}
)
train = maps.xmap(
    step,
    in_axes=(state, ["batch", ...]),
    out_axes=({}, state),
    axis_resources={"shard": "mp", "batch": "dp"},
    donate_argnums=(0,),
)

counting = (np.arange(8)[:, None] * 2 + np.arange(LENGTH + 1)) % VOCABULARY
with maps.mesh(np.array(jax.devices()).reshape(-1, SHARDS), ("dp", "mp")):
    params = init(jax.random.PRNGKey(0))
    for number in range(31):
        value, params = train(params, counting)
        if number % 10 == 0:
            print(f"step {number}: loss {float(value):.4f}")
