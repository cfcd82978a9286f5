"""Under the runner, the results of the maps are read and combined as they were."""

import gc
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from maps.support import I, buffers, make_mesh, no_compilation
from packaging.version import Version

import compat
from compat.legacy import pmap_types

DEVICES = jax.devices()
X = np.arange(8 * 64, dtype="float32").reshape(8, 64)
HAS_OLD_PMAP = Version(jax.__version__) < Version("0.7")
MAKERS = {
    "pmap": lambda: jax.pmap(abs)(X),
    "compat.pmap": lambda: compat.pmap(abs)(X),
    "device_put_sharded": lambda: jax.device_put_sharded(list(X), DEVICES),
    "soft_pmap": lambda: jax.soft_pmap(abs)(X),
    "xmap": make_mesh(x=8)(lambda: compat.xmap(abs, I, I, {"i": "x"})(X)),
}
equal = np.testing.assert_array_equal
pytestmark = pytest.mark.usefixtures("installed")


@pytest.fixture(params=MAKERS)
def result(request, installed):
    return jax.block_until_ready(MAKERS[request.param]())


def sharded():
    return jax.device_put(X, NamedSharding(make_mesh(x=8), P("x")))


def test_a_row_is_its_devices_own_and_free_to_move(result):
    row = result[-3]
    equal(row, X[5])
    assert row.devices() == {DEVICES[5]}
    total = row + jax.device_put(1.0, DEVICES[1])
    equal(total, X[5] + 1)
    assert total.devices() == {DEVICES[1]}


def test_iteration_gives_the_rows(result):
    equal(list(result), X)
    assert [row.device() for row in result] == DEVICES


def test_a_result_meets_a_placed_array(result):
    equal(result + jax.device_put(X, DEVICES[2]), 2 * X)


@pytest.mark.parametrize(
    "index",
    [(2, 3), (2, slice(1, 4)), (2, None, ...), np.int64(1), (2, [1, 0]), slice(2, 4), True, ()],
    ids=str,
)
def test_an_index_means_what_it_does_in_numpy(index):
    equal(compat.pmap(abs)(X)[index], X[index], strict=True)


def test_a_row_is_not_copied_and_runs_no_program():
    result = jax.block_until_ready(compat.pmap(abs)(X))
    with compat.install("0.4.34"):  # whose shards are the buffers themselves
        expected = buffers(result)[3]
    with no_compilation():
        assert result[3].unsafe_buffer_pointer() == expected


def test_a_row_outlives_donation_and_deletion():
    step = compat.pmap(lambda x: x + 1, donate_argnums=0)
    state, rows = step(X), []
    for _ in range(3):
        rows.append(jax.block_until_ready(state)[1])
        state = step(state)
    rows.append(state[1])
    state.delete()
    gc.collect()
    equal(rows, [X[1] + n for n in (1, 2, 3, 4)])
    with pytest.raises(RuntimeError, match="deleted"):
        state[0]


def test_donating_a_row_leaves_the_result_whole():
    result = jax.block_until_ready(compat.pmap(abs)(X))
    equal(jax.jit(lambda x: x + 1, donate_argnums=0)(result[1]), X[1] + 1)
    equal(result, X)


def test_rows_keep_their_type():
    result = compat.pmap(lambda key, x: (key, x.astype("bfloat16"), x > 2, 1.5))(
        jax.random.split(jax.random.key(0), 8), X
    )
    for leaf in jax.block_until_ready(result):
        assert jax.eval_shape(lambda x: x, leaf[1]).dtype == leaf.dtype
    assert (result[3][1] * jnp.ones((), "float16")).dtype == "float16"
    equal(jax.random.key_data(result[0][1]), jax.random.key_data(result[0])[1])


def test_a_row_is_a_constant_under_jit(result):
    equal(jax.jit(lambda y: result[2] + y)(1.0), X[2] + 1)


def test_ten_threads_index_at_once(result):
    read = lambda n: (np.asarray(result[n % 8]), np.asarray(result[n % 7 : n % 7 + 2]))
    with ThreadPoolExecutor(10) as pool:
        for n, (row, rows) in enumerate(pool.map(read, range(40))):
            equal(row, X[n % 8])
            equal(rows, X[n % 7 : n % 7 + 2])


def test_other_arrays_are_as_they_were():
    assert sharded()[3].devices() == set(DEVICES)
    for clashing in (sharded(), jax.device_put(X, DEVICES[1])):
        with pytest.raises(ValueError, match="incompatible devices"):
            clashing + jax.device_put(X, DEVICES[2])


def test_a_later_version_gets_todays_results():
    with compat.install("0.8.0"):
        assert compat.soft_pmap(abs)(X)[3].devices() == set(DEVICES)


def test_pmap_is_replaced_only_where_it_has_changed():
    assert hasattr(jax.pmap(abs), "explain") is not HAS_OLD_PMAP
    with compat.install("0.8.0"):
        assert not hasattr(jax.pmap(abs), "explain")


def test_libraries_recognise_pmap_and_its_results():
    assert isinstance(jax.pmap(abs), pmap_types.PmapFunction)
    assert not isinstance(jax.jit(abs), pmap_types.PmapFunction)
    sharding = jax.pmap(abs)(X).sharding
    assert isinstance(sharding, jax.sharding.PmapSharding)
    assert list(sharding.devices) == DEVICES
    assert not isinstance(sharded().sharding, jax.sharding.PmapSharding)
    placed = jax.device_put(X, jax.sharding.PmapSharding.default(X.shape))
    assert placed[6].devices() == {DEVICES[6]}


def test_the_primitive_takes_rules_but_cannot_be_bound():
    assert {jax.interpreters.pxla.xla_pmap_p: "rule"}[jax.extend.core.primitives.xla_pmap_p]
    with pytest.raises(NotImplementedError, match=r"Call jax\.pmap"):
        pmap_types.xla_pmap_p.bind()


@pytest.mark.filterwarnings("ignore:jax.sharding.SingleDeviceSharding")  # which Flax still uses
def test_flax_replicates_and_unreplicates():
    jax_utils = pytest.importorskip("flax.jax_utils")
    state = jax.pmap(lambda state: jax.tree.map(abs, state))(jax_utils.replicate({"w": -X[1]}))
    equal(jax_utils.unreplicate(state)["w"], X[1])


def test_chex_asserts_where_a_result_is():
    chex = pytest.importorskip("chex")
    chex.assert_tree_is_sharded(jax.pmap(abs)(X), devices=DEVICES)
    with chex.fake_pmap():
        assert len(jax.pmap(abs)(np.ones(9)).devices()) == 1
