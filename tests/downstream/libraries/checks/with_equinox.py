"""Equinox and Diffrax, which define primitives and walk jaxprs."""

import os
import tempfile

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr


def model():
    network = eqx.nn.MLP(3, 2, 8, 2, key=jr.PRNGKey(0))
    x = jr.normal(jr.PRNGKey(1), (2, 4, 3))
    params, rest = eqx.partition(network, eqx.is_array)

    def loss_of(network, x, key):
        dropped = eqx.nn.Dropout(0.25)(eqx.filter_vmap(network)(x), key=key)
        return jnp.mean((dropped - 1) ** 2)

    def step(params, x, key):
        loss, grads = eqx.filter_value_and_grad(loss_of)(eqx.combine(params, rest), x, key)
        updates = jax.tree_util.tree_map(lambda g: -0.3 * jax.lax.pmean(g, "devices"), grads)
        return eqx.apply_updates(params, updates), loss

    params = jax.tree_util.tree_map(lambda p: jnp.stack([p, p]), params)
    step, losses = eqx.filter_pmap(step, axis_name="devices"), []
    for at in range(3):
        params, loss = step(params, x, jr.split(jr.PRNGKey(at)))
        losses += list(loss)
        with tempfile.TemporaryDirectory() as folder:
            eqx.tree_serialise_leaves(os.path.join(folder, "model.eqx"), params)
            like = jax.tree_util.tree_map(lambda p: jnp.zeros(p.shape), params)
            params = eqx.tree_deserialise_leaves(os.path.join(folder, "model.eqx"), like)
    return [*losses, eqx.filter_jit(network)(x[0, 0]).sum()]


def equations():
    import diffrax

    def end(rate, solver, **options):
        term = diffrax.ODETerm(lambda t, y, rate: rate * jnp.array([y[1], -jnp.sin(y[0])]))
        start = jnp.array([1.0, 0.0])
        return diffrax.diffeqsolve(term, solver, 0.0, 1.0, 0.1, start, rate, **options).ys[0, 0]

    def adaptive(rate):
        controller = diffrax.PIDController(rtol=1e-5, atol=1e-7)
        return end(rate, diffrax.Tsit5(), stepsize_controller=controller, max_steps=64)

    def backward(rate):
        return end(rate, diffrax.Heun(), adjoint=diffrax.BacksolveAdjoint(), max_steps=16)

    def noisy(key):
        path = diffrax.VirtualBrownianTree(0.0, 1.0, 0.01, (), key)
        drift, noise = diffrax.ODETerm(lambda t, y, _: -y), lambda t, y, _: 0.5 * y
        terms = diffrax.MultiTerm(drift, diffrax.ControlTerm(noise, path))
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0.0, 1.0, 0.125, 1.0, max_steps=16).ys

    rates = jnp.array([[0.5, 0.8], [1.0, 1.2]])
    found = [
        *jax.pmap(jax.vmap(jax.value_and_grad(adaptive)))(rates),
        jax.pmap(jax.grad(backward))(rates[0]),
        jax.pmap(noisy)(jr.split(jr.PRNGKey(0))),
    ]
    return jnp.concatenate([one.ravel() for one in found])
