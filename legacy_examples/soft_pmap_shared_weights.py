"""Per-example gradients with soft_pmap: 13 rows on 8 devices, and weights that are not mapped."""

import jax
import jax.numpy as jnp
import numpy as np


def loss(weights, x, y):
    return (jnp.dot(x, weights) - y) ** 2


def gradients(weights, x, y):
    own = jax.grad(loss)(weights, x, y)
    return own, jax.lax.pmean(own, "example")


rng = np.random.RandomState(0)
weights, x, y = rng.randn(3), rng.randn(13, 3), rng.randn(13)
own, mean = jax.soft_pmap(gradients, "example", in_axes=(None, 0, 0))(weights, x, y)

expected = 2 * (x @ weights - y)[:, None] * x
np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-5)
np.testing.assert_allclose(mean[0], expected.mean(0), rtol=1e-4, atol=1e-5)
print(f"{len(x)} examples on {jax.device_count()} devices; mean gradient {np.asarray(mean[0])}")
