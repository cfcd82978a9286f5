"""The errors that `_jax/errors.py` recognises are those that JAX raises."""

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat import _jax


def error_of(kind, function, *args):
    with pytest.raises(kind) as raised:
        function(*args)
    return raised.value


def test_placement_errors():
    here, there = (jax.device_put(1.0, device) for device in jax.devices()[:2])
    mesh = Mesh(jax.devices(), ("x",))
    split = jax.device_put(jnp.ones(8), NamedSharding(mesh, P("x")))
    wants_it_whole = jax.jit(abs, in_shardings=NamedSharding(mesh, P()))
    assert _jax.is_placement_error(error_of(ValueError, jax.jit(jnp.add), here, there))
    assert _jax.is_placement_error(error_of(ValueError, wants_it_whole, split))
    assert not _jax.is_placement_error(error_of(ValueError, jax.vmap(abs), here))


def test_a_repeated_mesh_axis():
    mesh = Mesh(jax.devices(), ("x",))
    with pytest.raises(_jax.REPEATED_AXIS_ERROR or ValueError, match="duplicate"):
        jax.device_put(jnp.ones((8, 8)), NamedSharding(mesh, P("x", "x")))


def test_none_against_a_leaf():
    match = lambda tree, other: error_of(ValueError, jax.tree.structure(tree).flatten_up_to, other)
    assert _jax.is_none_against_a_leaf(match([None], [1]))
    assert not _jax.is_none_against_a_leaf(match([1], [1, 2]))


@pytest.mark.parametrize("name", ["i", "a.b c"])
@pytest.mark.parametrize("collective", [lambda name: jax.lax.psum(1.0, name), jax.lax.axis_index])
def test_unbound_axis_name(collective, name):
    assert _jax.unbound_axis_name(error_of(NameError, jax.jit(lambda: collective(name)))) == name


def test_another_name_error_names_no_axis():
    assert _jax.unbound_axis_name(error_of(NameError, eval, "undefined")) is None


@pytest.mark.parametrize("transform", [jax.jit, lambda f: jax.grad(jax.jit(f))])
def test_invalid_values(transform):
    with jax.debug_nans(True), pytest.raises(_jax.INVALID_VALUE_ERRORS):
        transform(jnp.sqrt)(-1.0)
