"""The data and the loop that the checks share."""

import jax
import jax.numpy as jnp
import numpy as np

DEVICES, CLASSES = 2, 5
_random = np.random.RandomState(0)
TOKENS = _random.randint(CLASSES, size=(DEVICES, 3, 4))
LABELS = _random.randint(CLASSES, size=(DEVICES, 3))


def cross_entropy(logits, labels):
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES), -1))


def train(step, state, save_and_load):
    """The losses of four steps under pmap. Halfway, the state goes to a file and back."""
    step, losses = jax.pmap(step, "devices"), []
    for number in range(4):
        if number == 2:
            state = save_and_load(state)
        keys = jax.random.split(jax.random.PRNGKey(number), DEVICES)
        state, loss = step(state, keys, TOKENS, LABELS)
        losses.append(jax.device_get(loss).mean())
    return losses
