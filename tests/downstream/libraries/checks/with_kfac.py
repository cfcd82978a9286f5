"""K-FAC finds the layers in a jaxpr. One that it misses gets another curvature, so other losses."""

import jax
import jax.numpy as jnp
import kfac_jax


def loss(params, batch):
    images, labels = batch
    layout = "NHWC", "HWIO", "NHWC"
    x = jax.lax.conv_general_dilated(images, params["kernel"], (2, 2), "SAME", None, None, layout)
    x = jax.nn.relu(x + params["bias"][None, None, None]).reshape(len(x), -1)
    x = jnp.tanh(x @ params["w"] + params["b"]) * params["scale"] + params["shift"]
    logits = jax.jit(jnp.sin)(x) @ params["v"] + jnp.cos(params["orphan"])
    kfac_jax.register_softmax_cross_entropy_loss(logits, labels)
    return -jnp.mean(jax.nn.log_softmax(logits)[jnp.arange(len(x)), labels])


def training():
    shapes = dict(kernel=(2, 2, 1, 2), bias=(2,), w=(8, 4), b=(4,), scale=(4,), shift=(4,))
    shapes.update(v=(4, 3), orphan=(3,))
    keys = jax.random.split(jax.random.PRNGKey(0), len(shapes) + 1)
    params = {name: jax.random.normal(key, shapes[name]) / 2 for name, key in zip(shapes, keys)}
    batch = jax.random.normal(keys[-1], (2, 6, 4, 4, 1)), jnp.arange(12).reshape(2, 6) % 3
    optimizer = kfac_jax.Optimizer(
        jax.value_and_grad(loss), l2_reg=0.0, multi_device=True, inverse_update_period=1
    )
    spread = kfac_jax.utils.replicate_all_local_devices
    params, losses = spread(params), []
    state = optimizer.init(params, keys[:2], batch)
    for step in range(4):
        rates = dict(learning_rate=spread(0.1), momentum=spread(0.5), damping=spread(0.05))
        keys = jax.random.split(jax.random.PRNGKey(step))
        params, state, statistics = optimizer.step(
            params, state, keys, batch=batch, global_step_int=step, **rates
        )
        losses.append(statistics["loss"][0])
    return losses
