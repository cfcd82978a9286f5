"""Which slice each device holds is also compared with real 0.4.30, in tests/recorded."""

import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from compat import PositionalSharding

X = np.arange(144, dtype=np.float32).reshape(12, 12)


def grid(*shape):
    return PositionalSharding(jax.devices()[: np.prod(shape)]).reshape(shape)


def assert_placed(array, value, holders):
    """`holders[row, column]` lists the ids of the devices that must hold that block."""
    rows, columns, _ = holders.shape
    held = {shard.device.id: shard.data for shard in array.addressable_shards}
    assert sorted(held) == sorted(holders.flat)
    for (row, column, _), device in np.ndenumerate(holders):
        block = np.hsplit(np.vsplit(value, rows)[row], columns)[column]
        np.testing.assert_array_equal(held[device], block)


IDS = np.arange(8)
LAYOUTS = {
    "reshaped": (lambda: grid(4, 2), IDS.reshape(4, 2, 1)),
    "transposed": (lambda: grid(4, 2).T, IDS.reshape(4, 2).T[..., None]),
    "replicated": (lambda: grid(4, 2).replicate(0), IDS.reshape(4, 2).T[None]),
    "axis_dropped": (
        lambda: grid(2, 2, 2).replicate(1, keepdims=False).T,
        IDS.reshape(2, 2, 2).transpose(2, 0, 1),
    ),
    "order_that_no_mesh_has": (
        lambda: grid(2, 3).T.reshape(2, 3),
        np.arange(6).reshape(2, 3).T.reshape(2, 3, 1),
    ),
    "devices_reversed": (
        lambda: PositionalSharding(np.reshape(jax.devices()[::-1], (2, 4))),
        IDS[::-1].reshape(2, 4, 1),
    ),
    "indexed": (lambda: grid(4, 2)[1:, ::-1], IDS.reshape(4, 2, 1)[1:, ::-1]),
}
WAYS = {
    "device_put": lambda s: jax.device_put(X, s),
    "jit_result": lambda s: jax.jit(lambda: jnp.arange(144.0).reshape(12, 12), out_shardings=s)(),
    "jit_argument": lambda s: jax.jit(lambda x: x * 1, in_shardings=s)(X),
    "constraint": lambda s: jax.jit(lambda x: lax.with_sharding_constraint(x, s))(X),
    "callback": lambda s: jax.make_array_from_callback(X.shape, s, lambda index: X[index]),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_device_holds_the_block_at_its_grid_position(layout, way):
    make_sharding, holders = LAYOUTS[layout]
    assert_placed(WAYS[way](make_sharding()), X, holders)


def test_grids_derived_from_one_another_meet_in_one_computation():
    left = jax.device_put(X, grid(4, 2).replicate(1))
    right = jax.device_put(X, grid(4, 2).replicate(0))
    product = left @ right
    assert product.sharding == grid(4, 2)
    np.testing.assert_array_equal(product, X @ X)


def test_it_meets_a_named_sharding():
    named = NamedSharding(Mesh(np.reshape(jax.devices(), (4, 2)), ("a", "b")), PartitionSpec("a"))
    total = jax.device_put(X, named) + jax.device_put(X, grid(4, 2))
    np.testing.assert_array_equal(total, 2 * X)


def test_constraint_under_vmap_leaves_the_batch_dimension_whole():
    constrain = jax.jit(jax.vmap(lambda x: lax.with_sharding_constraint(x, grid(4, 2))))
    assert constrain(np.stack([X] * 4)).addressable_data(0).shape == (4, 3, 6)


def test_donated_buffer_is_updated_in_place():
    buffer = jax.jit(lambda: jnp.zeros(800), out_shardings=grid(8))()
    pointer = buffer.addressable_data(3).unsafe_buffer_pointer()
    updated = jax.jit(lambda x: x + 1, donate_argnums=0, out_shardings=grid(8))(buffer)
    assert updated.addressable_data(3).unsafe_buffer_pointer() == pointer


def test_leading_ones_are_dropped_for_an_array_of_lower_rank():
    bias = jax.device_put(X[0], grid(4, 2).replicate(0))
    np.testing.assert_array_equal(bias.addressable_data(1), X[0, 6:])


@pytest.mark.parametrize("shape", [(), (3,), (3, 3, 3)])
def test_full_replication_fits_any_rank(shape):
    assert jax.device_put(np.ones(shape), grid(4, 2).replicate()).addressable_data(7).shape == shape


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shape", [(4,), (2, 2, 2)])
def test_wrong_rank_is_refused(way, shape):
    with pytest.raises(ValueError, match="rank"):
        WAYS[way](grid(*shape))


@pytest.mark.parametrize("positions", [[], [0, 0]])
def test_devices_must_be_present_and_distinct(positions):
    with pytest.raises(ValueError, match="distinct devices"):
        PositionalSharding([jax.devices()[position] for position in positions])


def test_it_is_a_value():
    assert len({grid(4, 2), grid(4, 2).T.T, copy.deepcopy(grid(4, 2)), copy.copy(grid(4, 2))}) == 1
    assert grid(4, 2) != grid(2, 4).T
    assert grid(4, 2).replicate(1)[2].device_set == set(jax.devices()[4:6])
    assert repr(grid(2, 2).replicate(0, keepdims=False)) == (
        "PositionalSharding([{CPU 0, 2} {CPU 1, 3}], shape=(2,))"
    )
