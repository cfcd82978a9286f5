"""What `_jax/commitment.py` and `_jax/device_id.py` assume of JAX."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat import _jax

DEVICES = jax.devices()
X = np.arange(8.0, dtype="float32")
native_pmap = pytest.mark.skipif(
    tuple(map(int, jax.__version__.split(".")[:2])) >= (0, 8), reason="pmap has been rebuilt"
)


def test_buffers_come_in_the_order_of_the_devices():
    array = jax.device_put(X, NamedSharding(Mesh(DEVICES[::-1], ("x",)), P("x")))
    assert [(part.device, part.item()) for part in _jax.buffers_of(array)] == [
        *zip(DEVICES[::-1], X)
    ]


def test_an_uncommitted_array_keeps_its_buffer_until_jit_moves_it():
    placed = jax.device_put(X, DEVICES[3])
    free = _jax.uncommitted(placed)
    assert (free.device, free.committed) == (DEVICES[3], False)
    assert free.unsafe_buffer_pointer() == placed.unsafe_buffer_pointer()
    assert (free + jax.device_put(X, DEVICES[1])).device == DEVICES[1]


def test_a_clash_of_devices_reaches_the_retry_at_every_call(monkeypatch):
    clashes = []

    def retry(args, shardings, jaxpr):
        clashes.append((len(args), len(shardings), len(jaxpr.eqns)))
        return [_jax.uncommitted(args[0]), args[1]]

    call, (owner, name) = _jax.retrying_jit(retry)
    monkeypatch.setattr(owner, name, functools.partial(call, getattr(owner, name)))
    add, (a, b) = jax.jit(jax.lax.add), (jax.device_put(X, device) for device in DEVICES[1:3])
    np.testing.assert_array_equal([add(a, b), add(a, b), add(b, b)], [2 * X] * 3)
    assert clashes == [(2, 2, 1)] * 2


def test_outside_maps_the_device_is_the_one_given():
    assert jax.jit(lambda: _jax.running_device_id(5))() == _jax.running_device_id(5) == 5


@native_pmap
def test_in_the_old_pmap_the_device_is_the_replicas():
    ask = lambda _: _jax.running_device_id(0)
    assert jax.pmap(ask, devices=DEVICES[:4:-1])(np.ones(3)).tolist() == [7, 6, 5]
    assert jax.pmap(ask)(np.ones(3)).tolist() == [0, 1, 2]


@native_pmap
@pytest.mark.parametrize("dim", [0, 1])
def test_the_old_pmap_tells_the_dimension_that_it_split(dim):
    result = jax.pmap(jnp.sin, out_axes=dim)(np.ones((2, 3)))
    assert _jax.dimension_split_by_pmap(result.sharding) == dim
