"""Chex's dataclasses, assertions, fakes and variants."""

import unittest

import chex
import jax
import jax.numpy as jnp
import numpy as np


@chex.dataclass
class Point:
    x: chex.Array
    y: chex.Array


def fails(assertion, *arguments):
    try:
        assertion(*arguments)
    except AssertionError:
        return True
    return False


def helpers():
    @chex.assert_max_traces(n=1)
    def length(point):
        chex.assert_equal_shape([point.x, point.y])
        chex.assert_type(point.x, float)
        return jax.lax.psum(jnp.hypot(point.x, point.y), "devices")

    points = Point(x=jnp.array([3.0, 5.0]), y=jnp.array([4.0, 12.0]))
    mapped = jax.pmap(length, "devices")
    numbers = [*mapped(points), *mapped(points)]
    with chex.fake_pmap_and_jit():
        numbers += list(jax.pmap(jax.jit(jnp.square))(jnp.arange(5.0)))
    numbers += [
        fails(chex.assert_shape, points.x, (3,)),
        fails(chex.assert_tree_all_finite, [points.x, jnp.array(np.nan)]),
        fails(chex.assert_devices_available, 2, "cpu"),
        fails(chex.assert_numerical_grads, jnp.sin, (jnp.ones(1),), 1),
    ]

    class Variants(chex.TestCase):
        @chex.all_variants
        def test_square(self):
            numbers.append(self.variant(lambda x: x * x)(3.0))

    outcome = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Variants).run(outcome)
    assert outcome.wasSuccessful(), (outcome.errors + outcome.failures)[0][1]
    return numbers
