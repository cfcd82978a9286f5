"""What `_jax/meshes.py` assumes of JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat import EMPTY_ENV, _jax

MESH = Mesh(np.reshape(jax.devices(), (2, 4)), ("x", "y"))
X = np.arange(8.0, dtype="float32")

set_mesh = getattr(jax, "set_mesh", None) or getattr(jax.sharding, "use_mesh", None)
needs_set_mesh = pytest.mark.skipif(set_mesh is None, reason="this JAX has only `with mesh:`")


def explicit_mesh():
    return Mesh(MESH.devices, MESH.axis_names, axis_types=(jax.sharding.AxisType.Explicit,) * 2)


def test_unchecked_shard_map_transposes_psum_to_psum():
    body = jax.grad(lambda x: lax.psum(x, "y").sum())
    gradient = jax.jit(_jax.shard_map(body, MESH, P("y"), P("y")))(X)
    assert gradient.tolist() == [4] * 8


def test_unchecked_shard_map_takes_a_varying_result_from_the_first_device():
    assert jax.jit(_jax.shard_map(abs, MESH, P("y"), P()))(X).tolist() == [0, 1]


def test_partly_manual_shard_map_binds_only_the_other_axes():
    def body(x):
        assert x.shape == (4,)
        return lax.psum(x, "x")

    mapped = _jax.shard_map(body, MESH, P("x"), P(), False, frozenset("y"))
    np.testing.assert_array_equal(jax.jit(mapped)(X), X[:4] + X[4:])


def test_a_mesh_is_wholly_in_its_instance_dictionary():
    class Ours(Mesh):
        pass

    copy = _jax.instance_of_mesh_subclass(Ours, MESH, label="ours")
    assert type(copy) is Ours and copy.label == "ours" and copy.shape == MESH.shape
    assert jax.device_put(X, NamedSharding(copy, P("y"))).addressable_shards[0].data.shape == (2,)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_with_mesh_is_seen():
    with MESH:
        assert _jax.entered_mesh() == MESH
    assert _jax.entered_mesh() is None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jax_and_its_caches_see_a_replaced_mesh():
    constrain = jax.jit(lambda x: lax.with_sharding_constraint(x, P("x")))
    try:
        for mesh in (MESH, Mesh(MESH.devices.reshape(4, 2), ("x", "y"))):
            _jax.replace_entered_mesh(mesh)
            assert constrain(X).addressable_shards[0].data.size == 8 // mesh.shape["x"]
    finally:
        _jax.replace_entered_mesh(EMPTY_ENV.physical_mesh)
    assert _jax.entered_mesh() is None


def test_there_is_no_ambient_mesh_at_first():
    assert _jax.ambient_mesh() is None and not _jax.has_explicit_axes(MESH)


@needs_set_mesh
def test_set_mesh_is_seen_and_can_be_hidden():
    made = lambda: jax.make_jaxpr(lambda: jnp.arange(8) + 1)().out_avals[0]
    with set_mesh(explicit_mesh()):
        assert _jax.ambient_mesh() == explicit_mesh() and _jax.is_typed_by_mesh(made())
        with _jax.no_ambient_mesh():
            assert _jax.ambient_mesh() is None and not _jax.is_typed_by_mesh(made())
        assert _jax.has_explicit_axes(_jax.ambient_mesh())


@needs_set_mesh
def test_auto_axes_run_code_that_explicit_axes_refuse():
    mesh = explicit_mesh()
    square = lambda x: _jax.call_with_auto_axes(lambda x: x @ x, (x,), mesh, P())
    with set_mesh(mesh):
        assert jax.jit(square)(jax.device_put(X, NamedSharding(mesh, P("y")))) == X @ X
