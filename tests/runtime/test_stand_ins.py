"""Stand-ins whose old behaviour cannot be recorded as one expression."""

from functools import partial
from typing import get_type_hints

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import compat
from compat import legacy


def over_i(function, *args, **options):
    return compat.xmap(function, [["i", ...]] * len(args) or (), ["i", ...], **options)(*args)


def test_opt_state_is_a_base_class_and_an_annotation():
    class State(legacy.OptState):
        count: int = 0

    def update(state: legacy.OptState | None): ...

    assert jax.tree.map(lambda count: count + 1, State(2)) == State(count=3)
    assert list(get_type_hints(update)) == ["state"]


def test_old_optax_chain(installed):
    optax = pytest.importorskip("optax")
    chain = optax.chain(optax.additive_weight_decay(0.5), optax.scale(-1))
    state = chain.init(jnp.ones(1))
    assert state[0] == optax.AdditiveWeightDecayState()
    assert chain.update(jnp.ones(1), state, jnp.full(1, 4.0))[0] == -3


def test_chex_keyword(installed):
    chex = pytest.importorskip("chex")
    chex.assert_trees_all_close([1.0, None], [1.0, None], ignore_nones=True)
    with pytest.raises(AssertionError):
        chex.assert_tree_all_close([1.0], [2.0])


def test_config_takes_removed_options_without_install():
    legacy.config.update("experimental_xmap_spmd_lowering", True)
    assert legacy.config.read("experimental_xmap_spmd_lowering")
    legacy.FLAGS.experimental_xmap_spmd_lowering = False
    assert not legacy.config.experimental_xmap_spmd_lowering
    with pytest.raises(AttributeError, match="jax_typo"):
        legacy.FLAGS.jax_typo = True


def test_named_axes_reach_living_functions(installed):
    x = np.arange(4.0, dtype=np.float32)
    softmax = np.exp(x) / np.exp(x).sum()
    np.testing.assert_allclose(over_i(lambda v: jax.nn.softmax(v, "i"), x), softmax, rtol=1e-5)
    np.testing.assert_allclose(over_i(lambda v: jnp.einsum("{i},{i}->", v, v), x), [14] * 4)
    total = lambda v: jax.grad(jnp.multiply, reduce_axes=("i",))(2.0, v)
    np.testing.assert_allclose(over_i(total, x), [6] * 4)


def test_named_shapes_reach_samplers_and_initializers(installed):
    key, shape = jax.random.PRNGKey(0), jax.core.NamedShape(2, i=3)
    rows = np.stack([jax.random.uniform(jax.random.fold_in(key, i), (2,)) for i in range(3)])
    for sample in (jax.random.uniform, jax.nn.initializers.uniform(1.0)):
        found = over_i(lambda sample=sample: sample(key, shape), axis_sizes={"i": 3})
        np.testing.assert_allclose(found, rows, rtol=1e-6)


def test_constraint_by_its_first_keyword(installed):
    with compat.Mesh(jax.devices(), "x"):
        spec = compat.PartitionSpec("x")
        y = compat.pjit(lambda v: jax.lax.with_sharding_constraint(v, axis_resources=spec))(
            np.ones(8)
        )
    assert y.sharding.shard_shape((8,)) == (1,)


def test_what_a_map_can_no_longer_tell_is_an_error(installed):
    with pytest.raises(AttributeError, match="named_shape"):
        over_i(lambda v: v.aval.named_shape, np.ones(2))
    tap = lambda v: legacy.host_callback.id_tap(print, v, tap_with_device=True)
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("x",))
    spec = compat.PartitionSpec("x")
    with pytest.raises(NotImplementedError, match="axis_index"):
        jax.jit(compat._jax.shard_map(tap, mesh, spec, spec))(np.ones(2))


def test_tree_map_still_refuses_trees_that_differ():
    with pytest.raises(ValueError, match="arity"):
        legacy.tree_map(max, [None, 1], [2])


def test_rbg_key_draws_from_its_own_generator():
    expected = jax.random.bits(jax.random.key(3, impl="rbg"))
    assert jax.random.bits(legacy.rbg_key(3)) == expected


def test_initialize_cache_after_a_first_compilation(python, tmp_path):
    result = python(
        "-c",
        "import jax; from compat import legacy; jax.jit(abs)(1); print(legacy.is_initialized());"
        "legacy.initialize_cache('cache'); jax.jit(abs)(1.0); print(legacy.is_initialized())",
        JAX_COMPILATION_CACHE_DIR="",
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )
    assert result.stdout == "False\nTrue\n" and list((tmp_path / "cache").iterdir())


def test_device_is_a_method_and_a_property(installed):
    device = jax.devices()[2]
    x = jax.jit(lambda v: jax.device_put(v, device))(jax.device_put(1.0, device))
    assert x.device() is device
    assert x.device is device and not callable(device)
    with pytest.raises(ValueError, match="this is on 2"):
        jax.pmap(abs)(np.ones(2)).device()


def test_a_partition_spec_is_searched_like_a_tuple(installed):
    spec = jax.sharding.PartitionSpec("a", None, ("b", "c"), None)
    assert (spec.count(None), spec.index(None), spec.index(("b", "c"))) == (2, 1, 2)


def test_an_old_form_of_call_may_go_through_a_transform(installed):
    x = np.array([1.0, -2.0, 3.0])
    np.testing.assert_allclose(jax.jit(partial(jnp.reshape, newshape=(1, 3)))(x), [x])
    np.testing.assert_allclose(over_i(partial(jnp.einsum, "{i},{i}->"), x, x), [14] * 3)
    shares = jax.vmap(partial(jax.nn.softmax, axis="i"), axis_name="i")(x)
    np.testing.assert_allclose(shares, np.exp(x) / np.exp(x).sum(), rtol=1e-5)


def test_barrier_reports_a_failed_callback_with_the_old_class(monkeypatch):
    def fail():
        raise jax.errors.JaxRuntimeError("the cause")

    monkeypatch.setattr(jax, "effects_barrier", fail)
    with pytest.raises(legacy.host_callback.CallbackException, match="the cause"):
        legacy.host_callback.barrier_wait()
