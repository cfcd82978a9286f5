"""What `_jax/arrays.py` assumes of JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat import PositionalSharding, _jax

DEVICES = jax.devices()
MESH = Mesh(DEVICES, ("x",))
X = np.arange(8.0, dtype="float32")


def test_concrete_arrays_have_one_class_that_takes_new_attributes(monkeypatch):
    arrays = [jnp.ones(1), jax.device_put(X, NamedSharding(MESH, P("x"))), jax.jit(abs)(X)]
    assert set(map(type, arrays)) == {_jax.ArrayImpl}
    monkeypatch.setattr(_jax.ArrayImpl, "to_py", np.ndarray, raising=False)
    assert arrays[0].to_py is np.ndarray


def test_the_test_of_leaves_tells_apart_all_that_a_compiled_program_does():
    deleted = jnp.asarray(X)
    deleted.delete()
    leaves = [jnp.asarray(X), jnp.asarray(X[1:]), jnp.asarray(X, int), jnp.full(8, 1.0)]
    places = [DEVICES[0], DEVICES[1], NamedSharding(MESH, P()), NamedSharding(MESH, P("x"))]
    leaves += [jax.device_put(X, place) for place in places]
    leaves += [X, 1.0, jax.random.key(0), jax.device_put(jax.random.key(0), DEVICES[0])]
    for beside in ([], [1]):  # plain arrays alone take a quicker way
        for leaf in leaves:
            are_alike = _jax.leaves_test([leaf, *beside])
            alike = [other for other in [*leaves, deleted] if are_alike([other, *beside])]
            assert len(alike) == 1 and alike[0] is leaf
    assert _jax.leaves_test(leaves[:1])([jnp.asarray(X + 1)])


def test_an_array_is_committed_once_it_is_put_on_a_device():
    placed = jax.device_put(X, _jax.on_device(DEVICES[2]))
    assert placed.devices() == {DEVICES[2]}
    assert _jax.is_committed(placed) and not _jax.is_committed(jnp.asarray(X))


def test_a_sharding_keeps_the_order_of_its_devices():
    sharding = NamedSharding(Mesh(DEVICES[::-1], ("x",)), P())
    assert _jax.devices_in_order(sharding) == tuple(DEVICES[::-1])


def test_a_weakly_typed_array_keeps_its_place_and_gives_way():
    x = jax.device_put(X, NamedSharding(MESH, P("x")))
    weak = _jax.weakly_typed(x)
    assert weak.sharding.is_equivalent_to(x.sharding, 1)
    assert (weak + jnp.ones(8, "float16")).dtype == "float16"


def test_only_a_sharding_of_pmaps_own_kind_has_a_spec():
    sharding = jax.pmap(abs)(X).sharding
    assert _jax.is_pmap_sharding(sharding) != isinstance(sharding, NamedSharding)
    assert not _jax.is_pmap_sharding(_jax.on_device(DEVICES[0]))


def test_a_reordered_sharding_moves_the_blocks_and_mixes_with_its_mesh():
    order = [3, 1, 0, 2, 7, 6, 4, 5]
    x = jax.device_put(X, _jax.reordered_sharding(MESH, P("x"), order, None))
    held = {shard.device: shard.data.item() for shard in x.addressable_shards}
    assert [held[DEVICES[position]] for position in order] == X.tolist()
    y = jax.device_put(X, NamedSharding(MESH, P("x")))
    np.testing.assert_array_equal(jax.jit(jnp.add)(x, y), 2 * X)


@pytest.mark.parametrize("replicated", [(), (0,), (0, 1)])
def test_jit_takes_a_derived_sharding_and_gives_it_back(replicated):
    sharding = PositionalSharding(DEVICES).reshape(2, 4).replicate(replicated)
    result = jax.jit(jnp.negative)(jax.device_put(X.reshape(2, 4), sharding))
    assert isinstance(result.sharding, _jax.DerivedSharding)
    assert result.sharding.is_equivalent_to(sharding, 2)
    np.testing.assert_array_equal(result, -X.reshape(2, 4))


def test_vmap_takes_a_derived_sharding():
    constrain = lambda x: _jax.native_constraint(x, PositionalSharding(DEVICES))
    result = jax.jit(jax.vmap(constrain))(np.stack([X, X]))
    assert result.addressable_shards[0].data.shape == (2, 1)
