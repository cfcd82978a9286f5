"""A body is traced again when the old releases did. tests/recorded has the plain cases."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from maps.support import I, assert_close, make_mesh, no_compilation

import compat
from compat import PartitionSpec as P
from compat import pjit, soft_pmap, xmap

MAPS = {"xmap": lambda f: xmap(f, I, I), "soft_pmap": soft_pmap}
every_map = pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)


@every_map
def test_haiku_gets_the_parameters_of_this_call(make):
    hk = pytest.importorskip("haiku")
    row = lambda x: hk.Linear(1, with_bias=False)(x[None])[0]
    net = hk.transform(lambda x: make(row)(x))
    first, second = ({"linear": {"w": np.full((1, 1), w, np.float32)}} for w in (1, 5))
    x = np.arange(16.0, dtype=np.float32)
    assert_close(jax.jit(partial(net.apply, first, None))(x), x)
    assert_close(jax.jit(net.apply)(second, None, x), 5 * x)


@every_map
def test_each_call_in_one_jit_sees_the_state_of_its_time(make):
    state = {}
    mapped = make(lambda x: x * state["scale"])
    calls = jax.jit(lambda x: [mapped(x)[0] for state["scale"] in (1.0, 2.0, 3.0)])
    assert calls(jnp.ones(8)) == [1, 2, 3]


@pytest.mark.parametrize("make", [*MAPS.values(), pjit], ids=[*MAPS, "pjit"])
def test_state_that_has_become_a_tracer_keeps_its_gradient(make):
    state = {"scale": 2.0}
    mapped = make(lambda x: x * state["scale"])
    mapped(jnp.ones(8))

    def loss(scale):
        state["scale"] = scale
        return mapped(jnp.ones(8)).sum()

    assert jax.value_and_grad(loss)(3.0) == (24, 8)
    assert jax.value_and_grad(loss)(4.0) == (32, 8)


@pytest.fixture
def as_0_2_12():
    compat.install(version="0.2.12")
    yield
    compat.uninstall()


def scales_seen(call):
    state = {}
    body = lambda x: x * state["scale"]
    return [float(call(body)[0]) for state["scale"] in (1.0, 2.0, 3.0)]


def test_0_2_12_traced_again_for_a_new_mesh_object(as_0_2_12):
    """The values are that release's."""
    call = lambda body: xmap(body, I, I, {"i": "x"})(jnp.ones(8))

    def in_new_mesh(body):
        with make_mesh(x=2):
            return call(body)

    with make_mesh(x=2):
        assert scales_seen(call) == [1, 1, 1]
    assert scales_seen(in_new_mesh) == [1, 2, 3]
    assert scales_seen(lambda body: soft_pmap(body)(jnp.ones(8))) == [1, 2, 3]


@pytest.mark.parametrize("mapped", [soft_pmap(jnp.sin), pjit(jnp.sin, P("x"), P("x"))])
def test_a_new_trace_that_is_the_same_is_not_compiled_again(as_0_2_12, mapped):
    x = np.ones(8, np.float32)
    with make_mesh(x=2):
        mapped(x)
    with make_mesh(x=2), no_compilation():
        assert_close(mapped(x), np.sin(x))
