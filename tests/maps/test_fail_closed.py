"""An equation that uses one of our names is rewritten, or refused by its primitive's name."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.custom_derivatives import linear_call
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from maps.support import I, assert_close, make_mesh, option, over, rand

from compat import soft_pmap, xmap
from compat._engine.lowering.primitives import RULES

D = ["d", ...]


def on_its_namesake(body):
    """16 rows named "d" on a mesh axis "d": a stray collective would span 8 devices."""
    return make_mesh(d=8)(xmap(body, D, D, {"d": "d"}))


def test_a_collective_in_custom_root():
    def body(x):
        residual = lambda y: y - x * lax.psum(x, "d")
        return lax.custom_root(residual, x, lambda f, y: y - f(y), lambda f, y: y / f(1.0))

    x = np.arange(16.0)
    assert_close(on_its_namesake(body)(x), x * x.sum())
    assert_close(jax.grad(lambda x: on_its_namesake(body)(x).sum())(x), np.full(16, 2 * x.sum()))


def test_a_custom_vjp_on_a_shared_value_in_custom_root_has_no_gradient():
    """It would be applied to each row's part of the cotangent. Old releases had none either."""
    clip = jax.custom_vjp(lambda pair: pair)
    clip.defvjp(lambda pair: (pair, None), lambda _, g: (jax.tree.map(jnp.tanh, g),))

    def body(x, w):
        residual = lambda y: y - clip((x, w))[1]
        return lax.custom_root(residual, x, lambda f, y: y - f(y), lambda f, y: y)

    mapped = soft_pmap(body, "i", (0, None))
    assert_close(jax.jit(mapped)(rand(8), 2.0), np.full(8, 2.0))
    with pytest.raises((NotImplementedError, TypeError), match="custom_vjp"):
        jax.grad(lambda x, w: mapped(x, w).sum(), (0, 1))(rand(8), 2.0)


def total(x):
    return x * lax.psum(x, "d")


def in_custom_vjp(x):
    function = jax.custom_vjp(total)
    function.defvjp(lambda x: (total(x), x), lambda x, g: (lax.psum(g * x, "d"),))
    return function(x)


def in_custom_jvp(x):
    function = jax.custom_jvp(total)
    function.defjvp(lambda xs, ts: (total(*xs), ts[0] * lax.psum(xs[0], "d")))
    return function(x)


COMING_DEFAULTS = {
    "jax_remat3": lambda x: jax.checkpoint(total)(x),
    "jax_custom_vjp3": in_custom_vjp,
    "jax_custom_jvp3": in_custom_jvp,
    "jax_scan3": lambda x: lax.scan(lambda c, v: (total(c) + v, c), x, jnp.arange(2.0))[0],
}


@pytest.mark.parametrize("name", COMING_DEFAULTS)
def test_the_coming_defaults(name):
    body, x = COMING_DEFAULTS[name], rand(16)
    both = lambda f: (f(x), jax.grad(lambda x: (f(x) * rand(16, seed=1)).sum())(x))
    want = both(jax.vmap(body, axis_name="d"))
    with option(name, True):
        assert_close(both(on_its_namesake(lambda x: body(x))), want, 1e-4)


@pytest.mark.parametrize(
    ("primitive", "body"),
    [
        ("psum", total),
        ("all_gather", lambda x: lax.all_gather(x, "d")),
        ("axis_index", lambda x: lax.axis_index("d")),
        ("ppermute", lambda x: lax.ppermute(x, "d", [(0, 1)])),
        ("scan", COMING_DEFAULTS["jax_scan3"]),
        ("cond", lambda x: lax.cond(x > 0, total, jnp.sin, x)),
        ("while", lambda x: lax.while_loop(lambda v: total(v) > 1e9, jnp.sin, x)),
        ("remat2", COMING_DEFAULTS["jax_remat3"]),
    ],
)
def test_a_primitive_that_a_later_jax_has_renamed(monkeypatch, primitive, body):
    monkeypatch.delitem(RULES, primitive)
    with pytest.raises(NotImplementedError, match=f"`{primitive}` at .* uses the axis name 'd'"):
        on_its_namesake(lambda x: body(x))(rand(16))


def users_primitive(lowered_as):
    primitive = Primitive("users_own")
    primitive.def_abstract_eval(lambda x, **params: x)
    batching.defvectorized(primitive)
    lowering = mlir.lower_fun(lambda x, **params: lowered_as(x), multiple_results=False)
    mlir.register_lowering(primitive, lowering)
    return primitive


def test_a_users_primitive_that_uses_no_name_works():
    assert_close(on_its_namesake(users_primitive(jnp.sin).bind)(rand(16)), np.sin(rand(16)))


@pytest.mark.parametrize("params", [{}, {"over": "d"}], ids=["in its lowering", "in a parameter"])
def test_a_users_primitive_that_uses_a_name(params):
    primitive = users_primitive(jnp.sin if params else total)
    with pytest.raises(NotImplementedError, match=r"`users_own` at .* uses the axis name 'd'"):
        on_its_namesake(lambda x: primitive.bind(x, **params))(rand(16))


def test_a_late_rule_that_we_cannot_see_never_reaches_a_mesh_axis():
    body = lambda x: linear_call(lambda _, v: 2 * v, lambda _, g: lax.psum(g, "d"), (), x)
    try:
        gradient = jax.grad(lambda x: on_its_namesake(body)(x).sum())(rand(16))
    except (NameError, NotImplementedError):
        return
    assert_close(gradient, np.full(16, 16.0))


def test_a_name_bound_outside_may_equal_a_mesh_axis():
    body = lambda x: lax.psum(x, "x") + lax.psum(x, "i")
    x = rand(3, 8)
    assert_close(jax.vmap(over("x", body), axis_name="x")(x), x.sum(0) + x.sum(1, keepdims=True))


@pytest.mark.parametrize("copy", [jnp.asarray, users_primitive(lambda x: x).bind])
def test_a_callback_where_a_name_equals_a_mesh_axis(copy):
    body = lambda x: jax.pure_callback(np.negative, x, total(copy(x)), vmap_method="sequential")
    x = rand(16)
    assert_close(on_its_namesake(body)(x), -x * x.sum())


@pytest.mark.parametrize(
    "make", [lambda f: soft_pmap(f, "batch"), lambda f: xmap(f, ["batch"], ["batch"])]
)
def test_a_misspelt_name_lists_those_that_are_bound(make):
    with pytest.raises(NameError, match=r"unbound axis name: bacth\..* are: 'batch'"):
        make(lambda x: lax.psum(x, "bacth"))(rand(8))


def test_a_mesh_axis_is_no_name_for_a_collective():
    with pytest.raises(NameError, match="That is a mesh axis"):
        over("x", lambda x: lax.psum(x, "x"), I, I)(rand(8))
