"""What `_jax/equations.py` assumes of JAX."""

import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.extend.core import Primitive
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from compat import _jax

X = np.arange(1.0, 4.0, dtype="float32")
MESH = Mesh(jax.devices(), ("x",))


def last_equation(function, x=X):
    return jax.make_jaxpr(function, axis_env=[("i", 2)])(x).eqns[-1]


@jax.custom_jvp
def with_jvp(x):
    return 2 * x


@jax.custom_vjp
def with_vjp(x):
    return 2 * x


with_jvp.defjvp(lambda primals, tangents: (2 * primals[0], 3 * tangents[0]))
with_vjp.defvjp(lambda x: (2 * x, None), lambda _, cotangent: (3 * cotangent,))

CALLS = {
    "jit": jax.jit(lambda x: 2 * x),
    "remat2": jax.checkpoint(lambda x: 2 * x),
    "custom_jvp_call": with_jvp,
    "custom_vjp_call": with_vjp,
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_one_name_on_every_release(name):
    for function in (CALLS[name], jax.vmap(CALLS[name])):
        assert _jax.primitive_name(last_equation(function)) == name
    assert _jax.is_jax_primitive(last_equation(CALLS[name]))


@pytest.mark.parametrize("name", CALLS)
def test_binding_an_equation_again_keeps_its_value_and_gradient(name):
    eqn = last_equation(CALLS[name])
    again = jax.value_and_grad(lambda x: _jax.bind(eqn, [x])[0].sum())(X)
    expected = jax.value_and_grad(lambda x: CALLS[name](x).sum())(X)
    jax.tree.map(np.testing.assert_array_equal, again, expected)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_shows_its_jaxpr_or_expands(name):
    eqn = last_equation(CALLS[name])
    if not any(hasattr(value, "eqns") for value in eqn.params.values()):
        np.testing.assert_array_equal(_jax.expand(eqn, [X]), [2 * X])
    else:
        assert _jax.params_of(eqn) is eqn.params


def test_the_options_of_a_checkpoint_are_among_its_parameters():
    policy = jax.checkpoint_policies.dots_saveable
    assert _jax.params_of(last_equation(jax.checkpoint(jnp.sin, policy=policy)))["policy"] is policy


def test_bind_takes_changed_parameters_and_keeps_the_source_line():
    def cube(x):
        return x**3

    eqn = last_equation(cube)
    again = last_equation(lambda x: _jax.bind(eqn, [x], y=2))
    assert again.params["y"] == 2
    frames = traceback.extract_tb(_jax.user_traceback(again))
    assert frames[-1].name == "cube"


def test_a_primitive_of_a_library_is_not_jaxs():
    own = Primitive("own")
    own.def_abstract_eval(lambda x: x)
    assert not _jax.is_jax_primitive(last_equation(own.bind))
    assert _jax.is_jax_primitive(last_equation(lax.sin))


def test_jitted_functions_of_jax_are_told_from_the_users():
    assert _jax.calls_jax_library(last_equation(jnp.sort))
    assert not _jax.calls_jax_library(last_equation(CALLS["jit"]))


def test_scan_arity():
    def loop(x):
        step = lambda carry, row: ((carry[0] + x, carry[1] + row), None)
        return lax.scan(step, (x, x), x)[0]

    with _jax.classic_scan():
        assert _jax.scan_arity(last_equation(loop)) == (1, 2)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_the_generator_shows_in_the_type_of_a_key(impl):
    eqn = last_equation(jax.random.bits, jax.random.key(0, impl=impl))
    assert _jax.draws_rbg_bits(eqn) == (impl != "threefry2x32")


@pytest.mark.parametrize("ordered", [False, True])
def test_callbacks_have_side_effects_and_may_be_ordered(ordered):
    callbacks = [
        ("debug_callback", lambda x: jax.debug.print("{}", x, ordered=ordered)),
        ("debug_callback", lambda x: jax.debug.callback(print, x, ordered=ordered)),
        ("io_callback", lambda x: io_callback(print, None, x, ordered=ordered)),
    ]
    for name, function in callbacks:
        eqn = last_equation(function)
        assert _jax.primitive_name(eqn) == name
        assert _jax.has_side_effect(eqn) and _jax.is_ordered_callback(eqn) == ordered


def test_a_collective_declares_its_axis_as_an_effect_that_is_no_side_effect():
    eqn = last_equation(lambda x: lax.psum(x, "i"))
    assert set(eqn.effects) == _jax.uses_axes(["i"])
    assert _jax.named_axes_in_effects(eqn) == {"i"} and not _jax.has_side_effect(eqn)


def test_an_axis_aware_batcher_is_told_the_axis_even_of_unmapped_operands():
    size_p = Primitive("size")
    rule = lambda axis, operands, dims: (jnp.asarray({axis.name: axis.size}["i"]), None)
    _jax.register_axis_aware_batcher(size_p, rule)
    assert jax.vmap(size_p.bind, axis_name="i")(X).tolist() == [3] * 3


def test_a_numpy_constant_can_be_found_again_after_tracing():
    (constant,) = jax.make_jaxpr(lambda x: lax.add(x, X))(X).consts
    assert np.shares_memory(_jax.unwrap_constant(constant), X)


def test_an_equation_traced_with_no_mesh_binds_inside_shard_map():
    eqn = last_equation(CALLS["jit"])
    body = lambda x: _jax.bind(eqn, [x])[0] + x
    mapped = _jax.shard_map(body, MESH, P("x"), P("x"))
    np.testing.assert_array_equal(jax.jit(mapped)(np.tile(X, 8)), 3 * np.tile(X, 8))


def test_retyping_changes_no_value_or_gradient():
    retyped = jax.jit(lambda x: _jax.retyped_for(MESH, x))
    np.testing.assert_array_equal(jax.vmap(retyped)(X), X)
    np.testing.assert_array_equal(jax.grad(lambda x: (retyped(x) ** 2).sum())(X), 2 * X)


def test_a_linear_solve_pairs_each_function_with_what_it_closes_over():
    def solve(a, inverse, b):
        return lax.custom_linear_solve(lambda x: a * x, b, lambda _, y: inverse * y)

    jaxpr = jax.make_jaxpr(solve)(2.0, 0.5, 3.0).jaxpr
    (eqn,) = (eqn for eqn in jaxpr.eqns if eqn.primitive.name == "custom_linear_solve")
    closed_over = [consts for _, consts in _jax.linear_solve_parts(eqn, eqn.invars)]
    assert closed_over == [[jaxpr.invars[0]], [jaxpr.invars[1]]]
