"""What `_jax/tracing.py` assumes of JAX."""

import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import compat
from compat import _jax

TRANSFORMS = {
    "jit": jax.jit,
    "scan": lambda f: lambda x: lax.map(f, x),
    "vmap": lambda f: jax.vmap(f, axis_name="i"),
    "grad": lambda f: jax.grad(lambda x: f(x).sum()),
}


def seen_under(transform, look):
    seen = []

    def body(x):
        seen.append(look())
        return x

    transform(body)(jnp.ones(2))
    return seen[0]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_each_transform_is_an_enclosing_trace(name):
    assert not seen_under(TRANSFORMS[name], _jax.at_top_level)
    kinds = seen_under(TRANSFORMS[name], _jax.enclosing_traces)
    assert kinds and (_jax.STAGING in kinds) == (name in ("jit", "scan"))
    assert _jax.at_top_level() and _jax.enclosing_traces() == ()


def test_traces_come_innermost_first():
    inner, outer = seen_under(lambda f: jax.jit(jax.vmap(f)), _jax.enclosing_traces)
    assert outer == _jax.STAGING != inner


def test_a_new_thread_is_at_the_top_level():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(_jax.at_top_level()))
    thread.start()
    thread.join()
    assert seen == [True]


def test_axis_names_can_be_listed_and_unbound():
    def look():
        with _jax.no_axis_names(), pytest.raises(NameError):
            lax.psum(1, "i")
        return _jax.axis_names_in_scope()

    assert seen_under(TRANSFORMS["vmap"], look) == ["i"]
    assert _jax.axis_names_in_scope() == []


def test_a_vmaps_spmd_axis_name_is_known_inside_it():
    spread = lambda f: jax.vmap(f, spmd_axis_name="x")
    assert seen_under(spread, _jax.spmd_axis_names) == {"x"}
    assert not _jax.spmd_axis_names()


def test_the_trace_context_follows_options_and_caches():
    first = _jax.trace_context()
    for option in (_jax.x64_context(True), jax.default_matmul_precision("highest")):
        with option:
            assert _jax.trace_context() is not first
    assert _jax.trace_context() is first
    jax.clear_caches()
    assert _jax.trace_context() is not first


@pytest.mark.parametrize("value", [1.0, np.ones((2, 3)), jax.ShapeDtypeStruct((2,), "int8")])
def test_abstractify_gives_the_type_that_jit_sees(value):
    aval, (expected,) = _jax.abstractify(value), jax.make_jaxpr(lambda x: x)(value).in_avals
    assert isinstance(aval, _jax.ShapedArray) and aval == expected


def test_the_native_functions_are_those_behind_the_public_names():
    public = jax.grad, jax.value_and_grad, jax.vjp, lax.with_sharding_constraint
    native = _jax.native_grad, _jax.native_value_and_grad, _jax.native_vjp
    assert (*native, _jax.native_constraint) == public
    with compat.install():
        assert jax.grad is not _jax.native_grad
