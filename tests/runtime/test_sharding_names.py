"""Replacements for the sharding functions of JAX 0.4.24 to 0.7."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat.legacy import explicit_sharding, op_shardings, sharding_specs
from compat.legacy.shard_alike import shard_alike

X = np.arange(16).reshape(8, 2)


def grid(**options):
    return Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("x", "y"), **options)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_shard_alike_spreads_a_sharding_and_keeps_values(wrap):
    values = np.where(X % 3, X, np.nan).astype(np.float32)
    x = jax.device_put(X, NamedSharding(grid(), P("x", "y")))
    same, other = wrap(lambda x: shard_alike(x, jnp.asarray(values)))(x)
    assert other.addressable_data(0).shape == (4, 1)
    np.testing.assert_array_equal(same, X)
    np.testing.assert_array_equal(other, values)


def test_shard_alike_passes_each_gradient_to_its_own_argument():
    def loss(x, y):
        x, y = shard_alike(x, y)
        return jnp.sum(2 * x + 3 * y)

    np.testing.assert_array_equal(jax.grad(loss, (0, 1))(np.ones(2), np.ones(2)), [[2, 2], [3, 3]])


@pytest.mark.parametrize("other, cause", [([X], "equal trees"), (X.T, "equal shapes")])
def test_shard_alike_refuses_unlike_values(other, cause):
    with pytest.raises(ValueError, match=cause):
        shard_alike(X, other)


@pytest.mark.skipif(not hasattr(jax.sharding, "AxisType"), reason="no explicit axes")
@pytest.mark.parametrize("keyword", ["out_shardings", "out_sharding"])
def test_explicit_sharding_by_its_first_names(keyword):
    with explicit_sharding.use_mesh(grid(axis_types=(jax.sharding.AxisType.Explicit,) * 2)):
        x = explicit_sharding.reshard(X, P("x", None))
        early = explicit_sharding.auto_axes(lambda x: 2 * x, **{keyword: P(None, "y")})(x)
        late = explicit_sharding.auto_axes(lambda x: 2 * x)(x, **{keyword: P("y", "x")})
    assert [a.addressable_data(0).shape for a in (x, early, late)] == [(4, 2), (8, 1), (4, 1)]
    np.testing.assert_array_equal([early, late], [2 * X, 2 * X])
    assert jax.sharding.get_abstract_mesh().empty


@pytest.mark.skipif(hasattr(jax.sharding, "AxisType"), reason="it has explicit axes")
def test_explicit_sharding_names_the_release_that_it_needs():
    with pytest.raises(NotImplementedError, match=r"0\.5\.1"):
        explicit_sharding.reshard(X, P("x"))


def test_op_shardings_compare_in_either_form():
    whole, rows, columns = (
        NamedSharding(grid(), spec)._to_xla_hlo_sharding(2) for spec in (P(), P("x"), P(None, "x"))
    )
    assert op_shardings.are_op_shardings_equal(rows, rows.to_proto())
    assert not op_shardings.are_op_shardings_equal(rows, columns)
    assert op_shardings.is_op_sharding_replicated(whole.to_proto())
    assert not op_shardings.is_op_sharding_replicated(rows)
    pair = type(rows).from_string(f"{{{rows}, {columns}}}")
    assert not op_shardings.is_op_sharding_replicated(pair)


def test_array_mapping_becomes_a_spec():
    to_spec = sharding_specs.array_mapping_to_axis_resources
    assert to_spec({"x": 2, "y": 0, "z": 2}) == P("y", None, ("x", "z"))
    assert to_spec({}) == P()
