"""A model in each of Flax's interfaces initialises, trains with dropout, saves and loads."""

import os
import tempfile

import jax
import jax.numpy as jnp
import optax
from flax import jax_utils, serialization
from flax import linen as nn
from task import CLASSES, TOKENS, cross_entropy, train


def save_and_load(state):
    single = jax_utils.unreplicate(state)
    blank = jax.tree_util.tree_map(jnp.zeros_like, single)
    if os.environ.get("RECORDING"):  # spares the old environments a TensorFlow
        return jax_utils.replicate(serialization.from_bytes(blank, serialization.to_bytes(single)))
    from flax.training import checkpoints

    with tempfile.TemporaryDirectory() as folder:
        checkpoints.save_checkpoint(folder, jax.device_get(single), step=2)
        return jax_utils.replicate(checkpoints.restore_checkpoint(folder, blank))


class Cell(nn.Module):
    @nn.compact
    def __call__(self, carry, x):
        carry = jnp.tanh(nn.Dense(8)(carry + x))
        return carry, carry


class Model(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Conv(8, (3,), use_bias=False)(nn.Embed(CLASSES, 8)(tokens))
        x = nn.BatchNorm(use_running_average=False)(x)
        x = x + nn.SelfAttention(2, deterministic=True, use_bias=False)(nn.LayerNorm()(x))
        x = nn.Dropout(0.25)(nn.gelu(x), deterministic=False)
        shared = {"variable_broadcast": "params", "split_rngs": {"params": False}}
        x, _ = nn.scan(Cell, in_axes=1, out_axes=1, **shared)()(x[:, 0], x)
        x, _ = nn.remat(Cell)()(x, x)
        return nn.Dense(CLASSES)(x)


def initial_variables():
    keys = {"params": jax.random.PRNGKey(0), "dropout": jax.random.PRNGKey(1)}
    variables = jax.jit(Model().init)(keys, TOKENS[0])
    return variables["params"], variables["batch_stats"]


def gradients(params, statistics, key, tokens, labels):
    def loss_of(params):
        variables = {"params": params, "batch_stats": statistics}
        logits, new = Model().apply(
            variables, tokens, rngs={"dropout": key}, mutable=["batch_stats"]
        )
        return cross_entropy(logits, labels), new["batch_stats"]

    return jax.lax.pmean(jax.value_and_grad(loss_of, has_aux=True)(params), "devices")


def linen():
    optimizer = optax.adamw(0.01)

    def step(state, *batch):
        params, statistics, moments = state
        (loss, statistics), grads = gradients(params, statistics, *batch)
        updates, moments = optimizer.update(grads, moments, params)
        return (optax.apply_updates(params, updates), statistics, moments), loss

    params, statistics = initial_variables()
    state = jax_utils.replicate((params, statistics, optimizer.init(params)))
    return train(step, state, save_and_load)


def optim():
    from flax import optim

    def step(state, *batch):
        optimizer, statistics = state
        (loss, statistics), grads = gradients(optimizer.target, statistics, *batch)
        return (optimizer.apply_gradient(grads), statistics), loss

    params, statistics = initial_variables()
    state = jax_utils.replicate((optim.Adam(0.01).create(params), statistics))
    return train(step, state, save_and_load)


def before_linen():
    from flax import nn, optim

    class Model(nn.Module):
        def apply(self, tokens):
            x = nn.Conv(nn.Embed(tokens, CLASSES, 8), 8, (3,))
            x = x + nn.SelfAttention(nn.LayerNorm(x), num_heads=2)
            return nn.Dense(nn.dropout(nn.gelu(x), 0.25).mean(1), CLASSES)

    def step(optimizer, key, tokens, labels):
        def loss_of(model):
            with nn.stochastic(key):
                return cross_entropy(model(tokens), labels)

        loss, grads = jax.value_and_grad(loss_of)(optimizer.target)
        return optimizer.apply_gradient(jax.lax.pmean(grads, "devices")), loss

    @jax.jit
    def initial_params(key):
        with nn.stochastic(key):
            return Model.init_by_shape(key, [(TOKENS[0].shape, jnp.int32)])[1]

    params = initial_params(jax.random.PRNGKey(0))
    optimizer = optim.Momentum(0.1).create(nn.Model(Model, params))
    return train(step, jax_utils.replicate(optimizer), save_and_load)


def nnx():
    from flax import nnx

    rngs = nnx.Rngs(0)
    layers = nnx.Embed(CLASSES, 8, rngs=rngs), nnx.Dropout(0.25), nnx.Linear(8, CLASSES, rngs=rngs)
    graph, params = nnx.split(nnx.Sequential(*layers))
    leaves, structure = jax.tree_util.tree_flatten(params)

    def step(leaves, key, tokens, labels):
        @nnx.jit
        @nnx.value_and_grad
        def loss_of(model, key):
            return cross_entropy(model(tokens, rngs=nnx.Rngs(dropout=key)).mean(1), labels)

        loss, grads = loss_of(nnx.merge(graph, structure.unflatten(leaves)), key)
        grads = jax.lax.pmean(jax.tree_util.tree_leaves(grads), "devices")
        return [leaf - 0.1 * grad for leaf, grad in zip(leaves, grads)], loss

    return train(step, jax_utils.replicate(leaves), save_and_load)
