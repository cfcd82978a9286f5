from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import logsumexp

from compat import nn

X = np.random.default_rng(0).normal(size=(4, 3, 2)).astype(np.float32)
AXES = pytest.mark.parametrize(("named", "positional"), [("i", 0), ((-1, "i"), (2, 0))])
NORMALISERS = [(nn.softmax, jax.nn.softmax), (nn.log_softmax, jax.nn.log_softmax)]
assert_close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)


def by_name(function, *args):
    return jax.jit(jax.vmap(function, axis_name="i"))(*args)


@AXES
@pytest.mark.parametrize("name", ["sum", "max", "min", "mean", "var", "std"])
def test_jaxs_own_reductions_still_take_names(name, named, positional):
    got = by_name(lambda x: getattr(jnp, name)(x, named), X)
    assert_close(got[0], getattr(np, name)(X, positional))


@AXES
@pytest.mark.parametrize(("ours", "plain"), [*NORMALISERS, (nn.normalize, jax.nn.standardize)])
def test_value_and_gradient_match_the_positional_form(ours, plain, named, positional):
    assert_close(by_name(lambda x: ours(x, named), X), plain(X, positional))
    got = by_name(jax.grad(lambda x: (ours(x, named) * x).sum()), X)
    assert_close(got, jax.jit(jax.grad(lambda x: (plain(x, positional) * x).sum()))(X))


@pytest.mark.parametrize(("ours", "plain"), NORMALISERS)
def test_mask_and_large_values(ours, plain):
    x, mask = 1000 + X, np.median(X, axis=0) < X
    got = by_name(lambda x, mask: ours(x, "i", mask, -np.inf), x, mask)
    assert_close(got, plain(x, 0, where=mask))


def test_fully_masked_softmax_is_zero():
    assert_close(by_name(lambda x: nn.softmax(x, "i", x > 99), X), np.zeros_like(X))


@AXES
def test_logsumexp_with_weights_and_sign(named, positional):
    got = by_name(lambda x, b: nn.logsumexp(x, named, b, return_sign=True), 100 * X, X[::-1])
    want = logsumexp(100 * X, positional, X[::-1], return_sign=True)
    assert_close(np.array(got)[:, 0], want)


def test_gradient_of_logsumexp_from_outside_is_the_softmax():
    total = lambda x: by_name(lambda x: nn.logsumexp(x, "i"), x)[0].sum()
    assert_close(jax.grad(total)(X), jax.nn.softmax(X, 0))


def test_one_hot_along_a_name():
    labels = np.array([1, 3, -1, 4])
    got = by_name(lambda _: nn.one_hot(labels, 4, axis="i"), X)
    np.testing.assert_array_equal(got, jax.nn.one_hot(labels, 4, axis=0), strict=True)
    with pytest.raises(ValueError, match="num_classes is 3 and the axis has size 4"):
        by_name(lambda _: nn.one_hot(labels, 3, axis="i"), X)


def test_other_names_are_jaxs_own():
    assert nn.relu is jax.nn.relu
    assert nn.initializers.zeros is jax.nn.initializers.zeros
