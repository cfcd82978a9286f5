"""Where pjit runs if it is given no shardings. The expected layouts are those of JAX 0.4.30."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding

from compat import Mesh, pjit, with_sharding_constraint
from compat import PartitionSpec as P

X = np.arange(8.0, dtype=np.float32)


@pytest.fixture
def mesh():
    with Mesh(np.array(jax.devices()[4:]), ("x",)) as entered:
        yield entered


def layout(array):
    return sorted(device.id for device in array.devices()), array.addressable_data(0).shape


@pytest.mark.parametrize(
    "function, args",
    [(lambda x: 2 * x, [X]), (lambda x: jnp.arange(0.0, 16, 2), [X]), (lambda: 2 * X, [])],
    ids=["used", "unused", "no arguments"],
)
def test_with_no_shardings_it_runs_on_the_mesh(mesh, function, args):
    result = pjit(function)(*map(jnp.asarray, args))
    assert layout(result) == ([4, 5, 6, 7], (8,))
    np.testing.assert_array_equal(result, 2 * X)


def test_a_sharding_of_an_argument_still_spreads(mesh):
    double, sharded = pjit(lambda x: 2 * x), jax.device_put(X, NamedSharding(mesh, P("x")))
    shapes = [layout(double(x))[1] for x in (X, sharded, sharded, X)]
    assert shapes == [(8,), (2,), (2,), (8,)]


def test_a_sharding_in_the_body_still_spreads(mesh):
    inner = jax.jit(lambda x: 2 * x, out_shardings=NamedSharding(mesh, P("x")))
    for body in (lambda x: inner(x), lambda x: with_sharding_constraint(x, P("x"))):
        assert layout(pjit(body)(X)) == ([4, 5, 6, 7], (2,))


@pytest.mark.parametrize("rows", [4, 8])
@pytest.mark.parametrize("has_mesh", [False, True])
def test_it_takes_a_result_of_jaxs_own_pmap(rows, has_mesh):
    x, triple = jax.pmap(lambda x: x)(X[:rows]), pjit(lambda x: 3 * x)
    with Mesh(np.array(jax.devices()), ("x",)) if has_mesh else contextlib.nullcontext():
        np.testing.assert_array_equal([triple(x), triple(x)], [3 * X[:rows]] * 2)
