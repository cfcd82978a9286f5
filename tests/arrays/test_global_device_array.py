import jax
import numpy as np
import pytest
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from compat.global_device_array import GlobalDeviceArray, get_shard_indices, get_shard_shape

X = np.arange(32, dtype=np.float32).reshape(8, 4)


@pytest.fixture
def mesh():
    return Mesh(np.reshape(jax.devices()[::-1], (2, 4)), ("x", "y"))


def placed_per_device(pairs):
    return [jax.device_put(X[index], device) for index, devices in pairs for device in devices]


@pytest.mark.parametrize("spec", [P("x", "y"), P("y"), P(("y", "x")), P(), [["x", "y"], None]])
@pytest.mark.parametrize(
    ("constructor", "callback"),
    [
        ("from_callback", lambda index: X[index]),
        ("from_batched_callback", lambda indices: [X[index] for index in indices]),
        ("from_batched_callback_with_devices", placed_per_device),
    ],
)
def test_constructors_give_each_device_its_block(mesh, spec, constructor, callback):
    array = getattr(GlobalDeviceArray, constructor)(X.shape, mesh, spec, callback)
    np.testing.assert_array_equal(array._value, X)
    np.testing.assert_array_equal(array, X)
    assert [shard.device for shard in array.local_shards] == mesh.local_devices
    for place, shard in enumerate(array.global_shards):
        np.testing.assert_array_equal(shard.data, X[shard.index])
        np.testing.assert_array_equal(array.local_data(place), X[shard.index])


def test_wrapping_an_array_shares_its_buffers(mesh):
    plain = jax.device_put(X, jax.sharding.NamedSharding(mesh, P("x")))
    array = GlobalDeviceArray.from_array(plain)
    assert (array.mesh, array.mesh_axes, array.shape) == (mesh, P("x"), X.shape)
    array.delete()
    assert plain.is_deleted()
    with pytest.raises(TypeError, match="over a mesh"):
        GlobalDeviceArray.from_array(X)


def test_it_is_a_leaf_without_arithmetic(mesh):
    array = GlobalDeviceArray.from_callback(X.shape, mesh, P("x"), lambda index: X[index])
    assert jax.tree.leaves([array])[0] is array
    with pytest.raises(TypeError):
        array + 1
    with pytest.raises(TypeError):
        jax.jit(lambda x: x)(array)
    with pytest.raises(NotImplementedError, match="compared"):
        _ = array == array


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda buffers: buffers[1:], "7 blocks"),
        (lambda buffers: buffers[::-1], "order of mesh.local_devices"),
        (lambda buffers: [buffer.T for buffer in buffers], r"shape \(4, 1\)"),
        (lambda buffers: [*buffers[:7], buffers[7].astype(int)], "same dtype"),
    ],
)
def test_buffers_that_do_not_fit_are_refused(mesh, spoil, message):
    indices = get_shard_indices(X.shape, mesh, P("x", "y"))
    buffers = [jax.device_put(X[index], device) for device, index in indices.items()]
    with pytest.raises(ValueError, match=message):
        GlobalDeviceArray(X.shape, mesh, P("x", "y"), spoil(buffers))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (P("z"), "names 'z'"),
        (["x", "x"], "more than once"),
        (P(None, ("x", "y")), "do not divide"),
        (P(None, None, "x"), "3 dimensions"),
    ],
)
def test_specs_that_do_not_fit_are_refused(mesh, spec, message):
    with pytest.raises(ValueError, match=message):
        get_shard_shape(X.shape, mesh, spec)
