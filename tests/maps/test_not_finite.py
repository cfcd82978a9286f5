"""Overflow, infinities and NaN come out as under vmap, and `jax_debug_nans` finds their line."""

import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from maps.support import LAYOUTS, I, assert_close, make_mesh, over, rand

from compat import PartitionSpec as P
from compat import pjit, soft_pmap, xmap


def test_the_mean_of_a_float16_product_does_not_overflow():
    x, w = np.full((1024, 2), 1000, np.float16), np.full(2, 1e-3, np.float16)
    got = soft_pmap(lambda x, w: lax.pmean(x @ w, "i"), "i", (0, None))(x, w)
    np.testing.assert_allclose(np.float32(got), 2, rtol=1e-2)


@pytest.mark.parametrize("rows", [8, 16, 13])
def test_a_branch_that_is_not_taken_leaves_no_nan_in_a_gradient(rows):
    body = lambda x, w: lax.cond(x > 0, lambda: jnp.sqrt(x) * w + lax.psum(w, "i"), lambda: w * x)
    x = np.arange(rows) - 3.5
    gradient = lambda f: jax.jit(jax.grad(lambda x, w: f(x, w).sum(), (0, 1)))(x, 1.0)
    want = gradient(jax.vmap(body, (0, None), axis_name="i"))
    assert np.isfinite(want[0]).all()
    assert_close(gradient(soft_pmap(body, "i", (0, None))), want)


@pytest.mark.parametrize("around", [jax.grad, lambda f: jax.jit(jax.grad(jax.jit(f)))])
def test_padding_keeps_an_infinite_gradient_infinite(around):
    x = np.float32([3, 2, 1, 3, 3, 3, 3, 3, -1])
    mapped = soft_pmap(lambda x, w: jnp.sqrt(w + x), "i", (0, None))
    assert around(lambda w: mapped(x, w).sum())(1.0) == np.inf


SINGULAR = {
    "scaled": lambda x, w: w / (x + 1),
    "product": lambda x, w: jnp.sqrt((x + 1) * jnp.ones(2) @ (w * jnp.eye(2)) + w - 1).sum(),
    "reduced": lambda x, w: jnp.sqrt(lax.pmean(w, "i") + lax.psum(0 * x, "i") + x),
    "permuted": lambda x, w: jnp.sqrt(
        w + lax.ppermute(w * x, "i", [(i, i) for i in range(10)]) + w - 1
    ),
    "carried": lambda x, w: lax.scan(lambda c, _: (jnp.sqrt(c + x), c), w, length=1)[0],
    "in a library": lambda x, w: jnp.sqrt(jnp.logaddexp(x + w, -jnp.inf)),
}


@pytest.mark.parametrize("body", SINGULAR.values(), ids=SINGULAR)
def test_padding_spoils_no_gradient_where_the_last_row_is_singular(body):
    x = np.float32([3, 2, 1, 3, 3, 3, 3, 3, 2, -1])
    gradient = lambda f: jax.grad(lambda x, w: f(x, w).sum(), (0, 1))(x, 1.0)
    want = gradient(jax.vmap(body, (0, None), axis_name="i"))
    assert not np.isfinite(want[1])
    assert_close(gradient(soft_pmap(body, "i", (0, None))), want)


@pytest.mark.parametrize("groups", [None, [[0, 1, 2, 3], [4, 5, 6, 7]]])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_pmax_and_pmin_keep_a_nan_wherever_it_is(layout, groups):
    x = np.where(np.eye(8), np.nan, rand(8, 8))
    body = lambda x: [f(x, "i", axis_index_groups=groups) for f in (lax.pmax, lax.pmin)]
    by_group = x.reshape(2 if groups else 1, -1, 8)
    want = [np.repeat(f(by_group, 1), by_group.shape[1], 0) for f in (np.max, np.min)]
    assert_close(over(layout, body)(x), want)


def test_a_nan_survives_with_a_remainder_under_a_derivative():
    x = np.where(np.eye(13), np.nan, rand(13, 13))
    mapped = soft_pmap(lambda x: [lax.pmax(x, "i"), lax.all_gather(x, "i").min(0)], "i")
    assert np.isnan(jax.jvp(mapped, (x,), (x,))[0]).all()


@pytest.mark.slow
def test_a_gradient_through_pmax_returns_under_the_leak_checker():
    def body(x, extreme):
        return jnp.sin(extreme(x)) * lax.psum(x, "i") + lax.all_gather(x, "i")[0]

    x = jnp.asarray(np.linspace(-1, 1, 9), jnp.bfloat16)
    gradient = lambda f, x: jax.grad(lambda x: f(x).sum())(x)
    gathered = lambda x: body(x, lambda x: lax.all_gather(x, "i").max())
    with jax.checking_leaks(), jax.numpy_dtype_promotion("strict"):
        for rows in (x, x[:8]):
            got = gradient(soft_pmap(lambda x: body(x, lambda x: lax.pmax(x, "i")), "i"), rows)
            want = gradient(jax.vmap(gathered, axis_name="i"), rows)
            assert_close(np.float32(got), np.float32(want), 0.1)


def faulty(x):
    fine = jnp.exp(x)
    spoilt = jnp.log(fine - 2)
    return jnp.sin(spoilt)


def faulty_deep_down(x):
    return lax.scan(lambda carry, _: (jax.jit(faulty)(carry + 1), None), x, length=2)[0]


MAPS = {
    "xmap": lambda f, **options: xmap(f, I, I, {"i": "x"}, **options),
    "soft_pmap": soft_pmap,
    "pjit": lambda f, **options: pjit(f, P("x"), P("x"), **options),
}
CALLS = {
    "plain": lambda make, f, x: make(f)(x),
    "donated": lambda make, f, x: make(f, donate_argnums=0)(x),
    "compiled": lambda make, f, x: make(f).lower(x).compile()(x),
    "grad": lambda make, f, x: jax.grad(lambda x: make(f)(x).sum())(x),
    "vmap": lambda make, f, x: jax.vmap(make(f))(x[None]),
}


@pytest.mark.parametrize("body", [faulty, faulty_deep_down])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)
@pytest.mark.slow
def test_debug_nans_points_at_the_line(make, call, body):
    with make_mesh(x=4), jax.debug_nans(True), pytest.raises(FloatingPointError) as raised:
        call(make, body, jnp.arange(8.0))
    line = "spoilt = jnp.log(fine - 2)"
    assert line in str(raised.value)
    assert line in [frame.line for frame in traceback.extract_tb(raised.tb)]


@pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)
def test_debug_nans_checks_repeated_calls_and_lets_good_ones_pass(make):
    with make_mesh(x=4):
        mapped, good = make(faulty), np.ones(8, np.float32)
        mapped(good), mapped(good)
        with jax.debug_nans(True):
            assert_close(mapped(good), np.sin(np.log(np.exp(good) - 2)))
            with pytest.raises(FloatingPointError, match="nan"):
                mapped(0 * good)


@pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)
def test_debug_nans_under_jit(make):
    with make_mesh(x=4), jax.debug_nans(True), pytest.raises(FloatingPointError):
        jax.jit(make(faulty))(jnp.arange(8.0))


def test_debug_infs():
    with jax.debug_infs(True), pytest.raises(FloatingPointError, match=r"(?s)\(inf\).*1 / x"):
        soft_pmap(lambda x: 1 / x)(np.arange(9.0))


def test_debug_nans_cites_this_call_of_a_library_function():
    jax.jit(jnp.std, static_argnames="ddof")(np.ones(1, np.float32), ddof=1)
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="lambda row: jnp"):
        soft_pmap(lambda row: jnp.std(row, ddof=1))(np.ones((8, 1), np.float32))
