"""Three steps of Optax's optimizers, wrappers and schedules."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

NAMES = "adabelief adagrad adam adamw fromage lamb noisy_sgd radam rmsprop sgd yogi"


def loss_of(params):
    return jnp.sum(jnp.sin(params["w"] @ params["w"].T + params["b"]) ** 2)


def descend(optimizer):
    def step(state, _):
        params, moments = state
        updates, moments = optimizer.update(jax.grad(loss_of)(params), moments, params)
        return (optax.apply_updates(params, updates), moments), None

    params = {"w": np.linspace(-1, 2, 6, dtype="f").reshape(2, 3), "b": np.ones(2, "f")}
    (params, _), _ = jax.lax.scan(step, (params, optimizer.init(params)), None, length=3)
    return loss_of(params)


def optimizers():
    schedule = optax.scale_by_schedule(optax.cosine_decay_schedule(-0.1, 5))
    chosen = [getattr(optax, name)(0.01) for name in NAMES.split()]
    chosen.append(optax.chain(optax.clip_by_global_norm(1.0), optax.apply_every(2), schedule))
    chosen.append(optax.apply_if_finite(optax.flatten(optax.adam(0.01)), 1))
    return jax.jit(lambda: list(map(descend, chosen)))()
