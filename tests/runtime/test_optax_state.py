"""The state of `optax.chain` is a list for code that is as old as Optax 0.0.9, and only for that.

old_idioms.py holds each optimizer against the real Optax 0.0.9.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import compat
from compat import legacy

optax = pytest.importorskip("optax")
GRADS = {"w": np.ones(2, np.float32)}


@pytest.fixture
def as_0_2_12():
    with compat.install("0.2.12"):
        yield


def restarted_schedule(chain):
    """What GPT-J does before fine-tuning. Without the restart, the update would be 4."""
    optimizer = chain(optax.scale(2), optax.scale_by_schedule(lambda step: 1.0 + step))
    fresh = optimizer.init(GRADS)
    _, state = optimizer.update(GRADS, fresh)
    state[-1] = fresh[-1]
    return optimizer.update(GRADS, state)[0]["w"].tolist()


def test_schedule_can_be_restarted(as_0_2_12):
    assert restarted_schedule(optax.chain) == [2, 2]


def test_stand_in_needs_no_install():
    assert restarted_schedule(legacy.optax.chain) == [2, 2]
    assert not hasattr(legacy.optax, "lion")


@pytest.mark.parametrize(("version", "kind"), [("0.2.25", list), ("0.2.26", tuple), (None, tuple)])
def test_version_decides(version, kind):
    with compat.install(version):
        adam = optax.adam
        assert type(adam(0.1).init(GRADS)) is kind
    assert type(adam(0.1).init(GRADS)) is tuple


def test_younger_optimizers_keep_their_tuple(as_0_2_12):
    assert type(optax.lion(0.1).init(GRADS)) is tuple


def after_four_steps(optimizer):
    def step(carry, _):
        params, state = carry
        updates, state = optimizer.update(params, state, params)
        return (optax.apply_updates(params, updates), state), None

    return jax.lax.scan(step, (GRADS, optimizer.init(GRADS)), length=4)[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: optax.chain(optax.clip(0.5), optax.adamw(0.1)),
        lambda: optax.inject_hyperparams(optax.adam)(learning_rate=0.1),
        lambda: optax.MultiSteps(optax.adam(0.1), 2),
        lambda: optax.apply_if_finite(optax.sgd(0.1, momentum=0.9), 1),
        lambda: optax.multi_transform({"all": optax.adam(0.1)}, {"w": "all"}),
    ],
)
def test_state_is_a_carry_with_the_leaves_of_todays_optax(make):
    expected = after_four_steps(make())
    with compat.install("0.2.12"):
        found = after_four_steps(make())
    assert jax.tree.structure(found) != jax.tree.structure(expected)
    np.testing.assert_equal(*jax.device_get([jax.tree.leaves(found), jax.tree.leaves(expected)]))


def test_extra_arguments_reach_the_chain(as_0_2_12):
    optimizer = optax.chain(optax.polyak_sgd(max_learning_rate=10))
    updates, _ = optimizer.update(GRADS, optimizer.init(GRADS), GRADS, value=jnp.float32(6))
    np.testing.assert_allclose(updates["w"], [-3, -3])  # the value over the squared norm


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Flax's own
def test_flax_trains_and_restores_a_checkpoint_that_was_written_with_tuples():
    serialization = pytest.importorskip("flax.serialization")
    from flax.training.train_state import TrainState

    def create():
        return TrainState.create(apply_fn=None, params=GRADS, tx=optax.sgd(1.0, momentum=0.5))

    saved = serialization.to_bytes(create().apply_gradients(grads=GRADS))
    with compat.install("0.2.12"):
        state = serialization.from_bytes(create(), saved)
        state = jax.jit(lambda state: state.apply_gradients(grads=GRADS))(state)
    assert type(state.opt_state) is list
    np.testing.assert_allclose(state.params["w"], [1 - 1 - 1.5] * 2)
