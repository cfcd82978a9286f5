"""A side effect happens once for each real row that plain Python would take there."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from maps.support import assert_close, over

from compat import SerialLoop, soft_pmap

LAYOUTS = {
    "a row each": (8, lambda f: soft_pmap(f, "i")),
    "blocks": (16, lambda f: soft_pmap(f, "i")),
    "remainder": (13, lambda f: soft_pmap(f, "i")),
    "replicated": (8, lambda f: over("y", f)),
}
TAPS = {"debug": jax.debug.callback, "io": lambda note, x: io_callback(note, None, x)}
every_layout = pytest.mark.parametrize(("rows", "make"), LAYOUTS.values(), ids=LAYOUTS)
every_tap = pytest.mark.parametrize("tap", TAPS.values(), ids=TAPS)


def run(make, body, tap, rows):
    """The results under jit, and what was tapped."""
    seen = []
    note = lambda x: tap(lambda value: seen.append(float(value)), x)
    results = np.asarray(jax.jit(make(lambda x: body(note, x)))(np.arange(rows, dtype="f")))
    jax.effects_barrier()
    return results.tolist(), sorted(seen)


@every_tap
@every_layout
def test_in_a_loop_in_a_branch(rows, make, tap):
    def body(note, x):
        double = lambda v: (note(v), 2 * v)[1]
        return lax.cond(x > 3, lambda: lax.while_loop(lambda v: v < 10, double, x), lambda: x)

    results, seen = [], []
    for x in range(rows):
        while 3 < x < 10:
            seen.append(x)
            x *= 2
        results.append(x)
    assert run(make, body, tap, rows) == (results, sorted(seen))


@pytest.mark.parametrize("meets", [False, True])
@every_tap
@every_layout
def test_in_a_branch_with_a_custom_rule(rows, make, tap, meets):
    def body(note, x):
        taken = lambda: (note(x), jax.nn.relu(lax.pmax(x, "i") if meets else -x))[1]
        return lax.cond(x > 4, taken, lambda: x)

    results = [0, 1, 2, 3, 4] + [rows - 1 if meets else 0] * (rows - 5)
    assert run(make, body, tap, rows) == (results, list(range(5, rows)))


@every_tap
def test_in_a_serial_loop(tap):
    make = lambda f: over(("x", SerialLoop(2)), f)
    assert run(make, lambda note, x: (note(x), x)[1], tap, 8)[1] == list(range(8))


def test_the_answer_of_an_io_callback_is_the_same_on_every_replica():
    tickets = iter(range(100))
    take = lambda x: io_callback(lambda: np.float32(next(tickets)), x)
    result = over("y", take)(jnp.zeros(8))
    assert_close(np.sort(result), np.arange(8))
    for shard in result.addressable_shards:
        assert_close(shard.data, np.asarray(result)[shard.index])
