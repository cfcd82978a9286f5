"""A body may close over weights that were put on one device, as transformers loads them."""

import jax
import numpy as np
import pytest
from maps.support import make_mesh

import compat
from compat import PartitionSpec

BODIES = {
    "directly": lambda w: lambda x: x + w,
    "in a loop": lambda w: lambda x: jax.lax.fori_loop(0, 1, lambda _, x: x + w, x),
    "in a jit": lambda w: lambda x: jax.jit(lambda x: x + w)(x),
}
MAPS = {"pmap": compat.pmap, "pjit": lambda f: compat.pjit(f, PartitionSpec("x"), None)}


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize("use", BODIES)
def test_a_constant_on_another_device_is_fetched(use, kind):
    weights, x = np.arange(300.0), np.ones((2, 300))
    body = BODIES[use](jax.device_put(weights, jax.devices()[5]))
    with make_mesh(x=2):
        np.testing.assert_array_equal(MAPS[kind](body)(x), x + weights)
