"""A Haiku model initialises, trains with dropout, saves and loads."""

import pickle

import haiku as hk
import jax
import jax.numpy as jnp
import optax
from task import CLASSES, TOKENS, cross_entropy, train


def forward(tokens):
    x = hk.Conv1D(8, 3, with_bias=False)(hk.Embed(CLASSES, 8)(tokens))
    x = hk.BatchNorm(True, True, 0.9)(x, is_training=True)
    x = hk.remat(lambda x: hk.LayerNorm(-1, True, True)(jax.nn.gelu(hk.Linear(8)(x))))(x)
    x = hk.dropout(hk.next_rng_key(), 0.25, x)
    core = hk.LSTM(8)
    x, _ = hk.dynamic_unroll(core, x.swapaxes(0, 1), core.initial_state(len(x)))
    block = hk.Linear(8)
    x, _ = hk.scan(lambda x, _: (jnp.tanh(block(x)), None), block(x[-1]), None, length=2)
    x = hk.cond(x.sum() > 0, block, lambda x: -block(x), x)
    return hk.nets.MLP([8, CLASSES])(x)


def model():
    network, optimizer = hk.transform_with_state(forward), optax.adam(0.01)

    def initial(key):
        params, statistics = network.init(key, TOKENS[0])
        return params, statistics, optimizer.init(params)

    def step(state, key, tokens, labels):
        params, statistics, moments = state

        def loss_of(params):
            logits, new = network.apply(params, statistics, key, tokens)
            return cross_entropy(logits, labels), new

        (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(params)
        updates, moments = optimizer.update(jax.lax.pmean(grads, "devices"), moments)
        return (optax.apply_updates(params, updates), statistics, moments), loss

    state = jax.pmap(initial)(jnp.stack([jax.random.PRNGKey(0)] * len(TOKENS)))
    losses = train(step, state, lambda state: pickle.loads(pickle.dumps(state)))
    return [*losses, hk.data_structures.tree_size(state[0])]
