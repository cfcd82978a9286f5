import jax
import jax.numpy as jnp
import numpy as np
import pytest

import compat
from compat import ShardedDeviceArray, device_put_replicated, device_put_sharded


@pytest.mark.parametrize("make_row", [np.full, jnp.full])
def test_each_shard_goes_to_its_own_device_only(make_row):
    devices = jax.devices()[:2:-1]
    stacked = device_put_sharded([{"a": make_row(3, i)} for i in range(5)], devices)["a"]
    np.testing.assert_array_equal(stacked, np.arange(5).repeat(3).reshape(5, 3))
    held = {shard.device: shard.data.tolist() for shard in stacked.addressable_shards}
    assert held == {device: [[i] * 3] for i, device in enumerate(devices)}


def test_replicated_values_feed_pmap():
    state = device_put_replicated((np.float32([1, 2]), jax.random.key(0)), jax.devices())
    sample = lambda state: state[0] + jax.random.uniform(state[1])
    want = sample((np.float32([1, 2]), jax.random.key(0)))
    np.testing.assert_allclose(jax.pmap(sample)(state), np.stack([want] * 8), rtol=1e-6)


def test_replicas_keep_their_value_when_the_buffer_is_refilled():
    memory = np.zeros(4096 + 16, "float32")
    start = -memory.ctypes.data % 64 // 4  # a CPU device adopts only aligned memory
    buffer = memory[start : start + 4096]
    replicas = device_put_replicated({"w": buffer}, jax.devices())["w"]
    buffer[:] = 1
    assert not np.asarray(replicas).any()


def test_python_scalar_does_not_widen_what_it_meets():
    scale = device_put_replicated(0.5, jax.devices())
    assert (scale * jnp.ones(8, jnp.bfloat16)).dtype == jnp.bfloat16
    assert scale.addressable_data(0).shape == (1,)


@pytest.mark.parametrize(
    ("shards", "count", "message"),
    [
        ([1, 2, 3], 2, "3 shards for 2 devices"),
        ([], 0, "one or more"),
        (np.ones(2), 2, "list or tuple"),
        ([{"w": np.ones(2)}, {"w": np.ones(3)}], 2, r"shards\[1\]\['w'\] is float32\[3\]"),
        ([np.ones(2, "int32"), np.ones(2, "float32")], 2, "dtype"),
    ],
)
def test_shards_that_do_not_stack_are_refused(shards, count, message):
    with pytest.raises(ValueError, match=message):
        device_put_sharded(shards, jax.devices()[:count])


@pytest.mark.parametrize("count", [1, 8])
def test_results_of_parallel_maps_are_sharded_device_arrays(count):
    assert isinstance(jax.pmap(jnp.sin)(np.ones(count)), ShardedDeviceArray)
    assert isinstance(device_put_replicated(1, jax.devices()[:count]), ShardedDeviceArray)


def test_other_values_are_not_sharded_device_arrays():
    assert not any(isinstance(x, ShardedDeviceArray) for x in (jnp.ones(8), np.ones(8), 1))
    assert not jax.pmap(lambda x: isinstance(x, ShardedDeviceArray))(np.ones(8)).any()


def test_sharded_device_array_stacks_buffers():
    buffers = [jax.device_put(np.float32([i]), device) for i, device in enumerate(jax.devices())]
    stacked = ShardedDeviceArray(jax.ShapeDtypeStruct((8, 1), np.float32), buffers)
    np.testing.assert_array_equal(stacked, np.arange(8)[:, None])
    with pytest.raises(ValueError, match="do not stack"):
        ShardedDeviceArray(jax.ShapeDtypeStruct((8,), np.float32), buffers)


def test_sharded_jit_points_to_pjit():
    with pytest.raises(NotImplementedError, match="Use pjit"):
        compat.sharded_jit(jnp.sin, None, None)
