"""The bits themselves are compared with real old releases, in tests/recorded."""

from functools import partial

import jax
import numpy as np
import pytest

from compat import NamedShape, random
from compat.nn import initializers

KEY = jax.random.PRNGKey(0)


def along(name, size, function):
    return jax.vmap(lambda _: function(), axis_name=name)(np.arange(size))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform", {"minval": -3}),
        ("normal", {}),
        ("bernoulli", {"p": 0.3}),
        ("truncated_normal", {"lower": -1, "upper": 2}),
    ],
)
def test_indices_are_folded_into_the_key_in_the_order_of_the_shape(name, options):
    ours, plain = (partial(getattr(module, name), **options) for module in (random, jax.random))
    got = along("i", 2, lambda: along("j", 3, lambda: ours(KEY, shape=NamedShape(5, j=3, i=2))))
    for i, j in np.ndindex(2, 3):
        key = jax.random.fold_in(jax.random.fold_in(KEY, j), i)
        np.testing.assert_allclose(got[i, j], plain(key, shape=(5,)), rtol=1e-5)
    np.testing.assert_array_equal(ours(KEY, shape=(5,)), plain(KEY, shape=(5,)))


def test_wrong_size_is_refused():
    with pytest.raises(ValueError, match="size 4, but the map around it has 5"):
        along("i", 5, lambda: random.uniform(KEY, NamedShape(i=4)))


@pytest.mark.parametrize(
    "sampler", [partial(random.randint, minval=0, maxval=99), random.gumbel, jax.random.uniform]
)
def test_sampler_that_ignores_the_names_warns(sampler):
    with pytest.warns(UserWarning, match="same values at every index"):
        got = along("i", 2, lambda: sampler(KEY, NamedShape(3, i=2)))
    np.testing.assert_array_equal(got, np.stack([sampler(KEY, (3,))] * 2))


def test_named_shape_is_a_value():
    shape = NamedShape(2, 3, i=4, j=5)
    assert (shape.rank, shape.total, shape[-1], shape["j"]) == (4, 120, 3, 5)
    assert len({shape, NamedShape(2, 3, j=5, i=4), NamedShape(2, 3), (2, 3)}) == 2
    assert str(shape) == "(2, 3, i=4, j=5)"


@pytest.mark.parametrize("distribution", ["normal", "uniform", "truncated_normal"])
@pytest.mark.parametrize(("mode", "fan"), [("fan_in", 400), ("fan_out", 100), ("fan_avg", 250)])
def test_variance_counts_named_axes(distribution, mode, fan):
    init = initializers.variance_scaling(3, mode, distribution, in_axis="inputs", out_axis=1)
    weights = along("inputs", 200, lambda: init(KEY, NamedShape(2, 50, inputs=200)))
    assert weights.shape == (200, 2, 50)
    assert weights.var() == pytest.approx(3 / fan, rel=0.04)


@pytest.mark.parametrize(
    "name", sorted({*initializers.__all__, "orthogonal"} - {"variance_scaling"})
)
def test_initializer_of_a_plain_shape_is_jaxs_own(name):
    ours, plain = (getattr(module, name)() for module in (initializers, jax.nn.initializers))
    np.testing.assert_array_equal(ours(KEY, (3, 4)), plain(KEY, (3, 4)))


def test_missing_fan_axis_is_named():
    with pytest.raises(KeyError, match="in_axis='k'"):
        initializers.he_normal(in_axis="k")(KEY, NamedShape(3, i=2))
