"""What `verify` makes of the numbers of two runs."""

import collections
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat._commands.verify.verdict import Verdict

RANDOM = np.random.RandomState(0)
X = RANDOM.randn(6).astype("float32")
MATRIX = RANDOM.randn(64, 64).astype("float32")
LARGE = RANDOM.randn(8, 100, 20).astype("float32")
MASKED = np.float32([-1e30] * 9 + [2])


def returning(value, *args):
    return lambda call: call(lambda *_: value, *args)


def calling(function, *args):
    return lambda call: call(function, *args)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        (X, changed(X, 4, np.nan), "[4]"),
        (changed(X, 1, np.inf), changed(X, 1, -np.inf), "[1]"),
        (np.uint32([2**32 - 1]), np.uint32([2**32 - 2]), "[0]"),
        (X > 0, changed(X > 0, 2, X[2] <= 0), "[2]"),
        (X * 1j, changed(X * 1j, 3, 9), "[3]"),
        (MASKED * np.float32(0.5), changed(MASKED * np.float32(0.5), 9, 1.01), "[9]"),
        (X, X.astype("float16"), "the dtype"),
        (X, X[None], "the shape"),
        ({"a": X}, {"a": X, "b": X}, "the structure"),
        (LARGE, changed(LARGE, (4, 77, 3), LARGE[4, 77, 3] + 1e-3), "[4, 77, 3]"),
        (np.stack([MATRIX] * 3), changed(np.stack([MATRIX] * 3), (2, 5, 6), 9), "[2, 5, 6]"),
    ],
)
def test_a_difference_is_found_and_placed(outcome, old, new, where):
    assert outcome(returning(old), returning(old)).verdict is Verdict.SAME
    assert outcome(returning(old), returning(new)).data["first_difference"]["where"] == where


def test_a_logit_beside_a_mask_is_not_taken_for_adams_rounding(outcome):
    def logits(sign):
        return calling(lambda x, mask: (mask + sign * x, x * x), np.full(10, 2.1), MASKED - 2)

    assert outcome(logits(1), logits(-1)).data["first_difference"]["where"] == "[9]"


@pytest.mark.parametrize("mask", [-1e30, -1e4])
@pytest.mark.parametrize("size", [20, 50_000])
def test_the_noise_of_a_scaled_mask_hides_nothing(outcome, mask, size):
    def logits(logit):
        masked = changed(np.full(size, mask, "float32"), 3, logit)
        return calling(lambda temperature: masked / temperature, np.float32([0.7]))

    assert outcome(logits(2), logits(2.001)).data["first_difference"]["where"] == "[3]"


def training(factor_at):
    def program(call):
        w = MATRIX
        for number in range(1, 61):
            rate = 1e-3 * factor_at(number)
            w = call(lambda w, rate=rate: w - np.float32(rate) * np.cos(3 * w), w)

    return program


def test_a_late_step_that_is_one_percent_too_large_is_found(outcome):
    exact, slightly_off = training(lambda _: 1), training(lambda _: 1 + 1e-6)
    assert outcome(exact, slightly_off).verdict is Verdict.SAME
    result = outcome(exact, training(lambda number: 1.01 if number == 55 else 1 + 1e-6))
    assert (result.data["first_difference"]["call"], result.data["calls"]["agreeing"]) == (55, 59)


def test_chaos_does_not_build_up(outcome):
    def logistic(step):
        def program(call):
            x = abs(X) / 3
            for _ in range(100):
                x = call(step, x)

        return program

    old, new = logistic(lambda x: 3.9 * x * (1 - x)), logistic(lambda x: 3.9 * (x - x * x))
    assert outcome(old, new).verdict is Verdict.SAME


def test_a_result_that_is_all_noise_is_named(outcome):
    def logistic(step):
        return calling(lambda x: functools.reduce(lambda x, _: step(x), range(99), x), abs(X) / 3)

    result = outcome(logistic(lambda x: 3.9 * x * (1 - x)), logistic(lambda x: 3.9 * (x - x * x)))
    assert result.data["coverage"]["noisy"] == ["result of jit(step)"]


def test_the_tolerance_is_the_calls_own_noise(outcome):
    """Both are off by 0.1%, which is rounding only where digits cancel."""
    x = np.float32(1 + 1e-4 * abs(X))
    for offset, verdict in [(1, Verdict.SAME), (0, Verdict.DIFFERENT)]:
        old, new = (
            calling(lambda x, f=f, o=offset: (x - o) * f, x) for f in np.float32([1, 1.001])
        )
        assert outcome(old, new).verdict is verdict
    assert (
        outcome(old, new, rtol=2e-3).verdict is outcome(old, new, atol=2e-3).verdict is Verdict.SAME
    )


@pytest.mark.parametrize(
    ("data", "cast", "verdict"),
    [("float32", "bfloat16", Verdict.SAME), ("bfloat16", "float32", Verdict.DIFFERENT)],
)
def test_the_unit_is_that_of_the_type_that_it_computes_in(outcome, data, cast, verdict):
    def program(factor):
        step = jax.jit(lambda w, x: (w.astype(cast) * x[:6].astype(cast)).astype(w.dtype) * factor)
        return calling(step, X, jnp.asarray(MATRIX[0], data))

    assert outcome(program(1), program(1.002)).verdict is verdict


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (np.nextafter(np.float32(0.7), 1), Verdict.SAME),
        (0.7001, Verdict.DIFFERENT),
        (0.7, Verdict.DIFFERENT),
    ],
    ids=["near tie", "no tie", "exact tie"],
)
def test_rounding_may_tip_an_argmax(outcome, second, verdict):
    x = np.float32([0.7, second, 0.1])
    other = 1 - x.argmax()
    assert outcome(returning(other, x), calling(jnp.argmax, x)).verdict is verdict


def test_weights_that_a_call_closes_over_are_moved_too(outcome):
    def program(factor):
        weights = jnp.float32(1 + 1e-4 * abs(X))
        return calling(jax.jit(lambda at: (weights[at] - 1) * factor), np.arange(6))

    assert outcome(program(1), program(1.001)).verdict is Verdict.SAME
    assert outcome(program(1), program(1.5)).verdict is Verdict.DIFFERENT


def test_where_nothing_can_be_moved_the_report_says_so(outcome):
    result = outcome(returning(X), returning(X * np.float32(1 + 5e-5)))
    assert (result.verdict, result.data["coverage"]["unmeasured"]) == (Verdict.SAME, 1)
    assert outcome(returning(X), returning(X * np.float32(1.001))).verdict is Verdict.DIFFERENT


def test_a_bodys_own_state_is_not_taken_for_noise(outcome):
    def program(seed):
        random = np.random.RandomState(seed)
        return lambda call: call(lambda x: x + np.float32(random.rand()), X, kind="vmap")

    assert outcome(program(0), program(1)).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize(("platform", "error"), [("gpu", 1e-3), ("tpu", 8e-3)])
def test_an_accelerators_products_are_allowed_for(outcome, record, platform, error):
    rounded = MATRIX * (1 + error / 2 * RANDOM.uniform(-1, 1, MATRIX.shape).astype("float32"))
    old = record(returning(rounded @ rounded, MATRIX))
    new = calling(jax.jit(lambda x: x @ x), MATRIX)
    assert outcome(old, new).verdict is Verdict.DIFFERENT
    old.platform = platform
    assert (result := outcome(old, new)).verdict is Verdict.SAME
    assert f"on a {platform.upper()}, and the new one on a CPU" in result.text
    assert (
        outcome(old, calling(jax.jit(lambda x: x @ x * 1.3), MATRIX)).verdict is Verdict.DIFFERENT
    )


def test_the_program_gets_the_old_numbers_in_arrays_like_its_own(outcome):
    mesh = Mesh(np.reshape(jax.devices(), (2, 4)), ("x", "y"))
    sharding, got = NamedSharding(mesh, P("y", None, "x")), []

    def results(factor, seed):
        large = jax.device_put(LARGE * factor, sharding)
        return large, jnp.asarray(X * factor), jnp.asarray(1.5 * factor), jax.random.key(seed)

    outcome(returning(results(1, 0)), lambda call: got.extend(call(lambda: results(2, 1))))
    large, free, weak, key = got
    np.testing.assert_array_equal(large, LARGE)
    assert large.sharding == sharding and not free.committed and weak.weak_type
    assert (free[0], weak, key) == (X[0], 1.5, jax.random.key(0))


def test_a_call_runs_on_the_old_inputs_even_if_it_donates_them(outcome):
    """The inputs differ by what unwatched code may add, and the call magnifies that."""

    def program(factor):
        def program(call):
            x = jnp.asarray(np.float32(1.001 + 1e-3 * abs(X)) * np.float32(factor))
            call(jax.jit(lambda x: 1 / (x - 1), donate_argnums=0), x)
            assert x.is_deleted()

        return program

    assert outcome(program(1), program(1 + 5e-6)).verdict is Verdict.SAME


@pytest.mark.parametrize("answers", [False, True])
def test_a_callback_runs_once(outcome, capsys, answers):
    def program(factor):
        def program(call):
            log = lambda x: heard.append(x) or (x if answers else None)
            through = lambda x: call.observer.call_back("io_callback", log, (x,), {})

            def step(x):
                jax.debug.print("printed")
                io_callback(through, shape, x[0])
                return x * factor

            heard, shape = [], jax.ShapeDtypeStruct((), "float32") if answers else None
            call(jax.jit(step), X)
            jax.effects_barrier()
            assert heard == [X[0]] and capsys.readouterr().out == "printed\n"

        return program

    first = outcome(program(1), program(2)).data["first_difference"]
    assert first["measured"] is not answers


def test_a_cause_before_the_call_is_told_from_one_in_it(outcome):
    before = outcome(returning(X, X), returning(2 * X, 2 * X))
    within = outcome(returning(X, X), returning(2 * X, X))
    assert "The inputs already differ" in before.text and "the call itself differs" in within.text
    assert within.data["first_difference"]["factor"] == 0.5


def test_a_library_may_rename_its_containers(outcome):
    Pair = collections.namedtuple("Pair", "first second")
    assert outcome(returning([X, 2 * X]), returning(Pair(X, 2 * X))).verdict is Verdict.SAME


@pytest.mark.parametrize(
    "change",
    [
        lambda x: changed(x, (slice(None), 77), 0.5),
        lambda x: changed(x, (3, 77, 3), x[3, 77, 3] + 1),
        lambda x: x[:, [1, 0, *range(2, 100)]],
        lambda x: changed(x, (3, 77, 3), np.inf if x.dtype.kind == "f" else -99),
    ],
    ids=["a row of every copy", "an element", "swapped rows", "not finite"],
)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_past_the_budget_no_structure_cancels(outcome, change, dtype):
    old = np.stack([LARGE[0] * 5] * 8).astype(dtype)
    old[..., 10:] = -1e30 if dtype == "float32" else -(2**30)
    same = outcome(returning(old), returning(old), disk_budget=0)
    assert same.verdict is Verdict.SAME and same.old.file.stat().st_size < 20_000
    old[0, 0, 0] += 1  # equal copies are stored once, and so would be small enough
    result = outcome(returning(old), returning(change(old)), disk_budget=0)
    assert result.verdict is Verdict.DIFFERENT and "by a summary only" in result.text


@pytest.mark.parametrize(("factor", "exit_code"), [(1 + 1e-6, 0), (1.01, 1)])
def test_training_past_the_budget(outcome, factor, exit_code):
    def program(factor):
        def program(call):
            w = LARGE
            for number in range(20):
                rate = np.float32(0.05 * (factor if number > 9 else 1 + (factor > 1) * 1e-6))
                w, _ = call(lambda w, rate=rate: (w - rate * np.cos(3 * w), w[0, 0] ** 2), w)

        return program

    result = outcome(program(1), program(factor), disk_budget=0)
    assert result.verdict.exit_code == exit_code
    assert not exit_code or result.data["first_difference"]["call"] == 11


def test_a_narrow_type_loosens_only_what_depends_on_it(outcome):
    def program(loss, narrow):
        half = lambda w: (w.astype("bfloat16") * 3).astype("float32") * narrow
        return calling(jax.jit(lambda w: (jnp.sum(w * w) * loss, half(w))), X)

    assert outcome(program(1, 1), program(1, 1.002)).verdict is Verdict.SAME
    assert outcome(program(1, 1), program(1.002, 1)).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize(
    ("factor", "jitter", "verdict"),
    [(1.003, 0, Verdict.SAME), (1.012, 0, Verdict.DIFFERENT), (1, 0.02, Verdict.DIFFERENT)],
    ids=["a rounded constant", "a bias", "small errors everywhere"],
)
def test_in_a_narrow_type_an_error_shows_in_the_average(outcome, factor, jitter, verdict):
    """The old side is exact, so the new one has all of bfloat16's rounding against it."""
    exact = MATRIX @ MATRIX * factor + jitter * 8 * np.roll(MATRIX, 1)
    product = jax.jit(lambda x: (x.astype("bfloat16") @ x.astype("bfloat16")).astype("float32"))
    result = outcome(returning(exact, MATRIX), calling(product, MATRIX))
    assert result.verdict is verdict
    assert ("on average, as at [" in result.text) == (verdict is Verdict.DIFFERENT)


@pytest.mark.parametrize(
    ("at", "error", "verdict"),
    [(0, 8e-5, Verdict.SAME), (1, 2e-4, Verdict.DIFFERENT), (..., 5e-5, Verdict.DIFFERENT)],
)
def test_noise_that_has_been_measured_spares_later_runs(outcome, at, error, verdict):
    """The first row cancels, and so is noisy."""
    x, runs = changed(3 + abs(MATRIX), 0, 1.005 + 0.001 * abs(MATRIX[0])), []
    step = lambda x: runs.append(1) or x - 1
    off = lambda at, error: (x - 1) * changed(np.ones_like(x), at, 1 + error)
    olds = off(0, 8e-5), off(at, error)

    def new(call):
        call(step, x)
        runs.clear()
        call(step, x)

    result = outcome(lambda call: [call(lambda _, old=old: old, x) for old in olds], new)
    assert result.verdict is verdict and result.data["calls"]["agreeing"] >= 1
    assert (len(runs) == 1) == (verdict is Verdict.SAME)


def test_a_tie_allows_its_own_step_and_no_more(outcome):
    def program(step):
        return calling(jax.jit(lambda x: 0.1 * step(x)), np.arange(16, dtype="float32") + 0.5)

    old = program(jnp.round)
    assert outcome(old, program(lambda x: jnp.floor(x + 0.5))).verdict is Verdict.SAME
    assert outcome(old, program(lambda x: jnp.round(x) + 5)).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize("kind", [float, np.float32, np.asarray])
def test_an_input_is_judged_by_its_effect(outcome, kind):
    def program(decay):
        average = jax.jit(lambda x, decay: (1 - decay) * x)
        return calling(average, X, kind(np.float32(decay)))

    old = program(0.999999)
    rounded = outcome(old, program(np.nextafter(np.float32(0.999999), 1)))
    assert rounded.verdict is Verdict.SAME and "by more than 1%" in rounded.text
    first = outcome(old, program(0.99991)).data["first_difference"]
    assert (first["inputs_differ"], first["path"]) == (True, "args[1]")


def test_a_steady_error_between_calls_adds_up(outcome):
    def program(decay, rate):
        def program(call):
            w = X
            for _ in range(120):
                w = call(lambda w, x: w + 1e-3 * x, w, X * np.float32(rate)) * np.float32(decay)

        return program

    assert outcome(program(1, 1), program(1 - 2e-7, 1 + 9e-5)).verdict is Verdict.SAME
    result = outcome(program(1, 1), program(1 - 9e-5, 1))
    assert result.verdict is Verdict.DRIFTED and "the sum of its errors" in result.text


def test_an_input_may_cancel_to_about_zero_if_that_has_no_effect(outcome):
    def program(function, seed):
        mean = np.float32(3e-8 * np.random.RandomState(seed).randn(64))
        return calling(jax.jit(function), MATRIX, mean)

    result = outcome(program(jnp.subtract, 0), program(jnp.subtract, 1))
    assert result.verdict is Verdict.SAME and "Taken for zero: 1 input" in result.text
    assert outcome(program(jnp.multiply, 0), program(jnp.multiply, 1)).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize(("factor", "exit_code"), [(1, 0), (2, 1)])
def test_drift_past_the_budget_does_not_hide_a_wrong_update(outcome, factor, exit_code):
    def program(start, factor):
        def program(call):
            w, step = LARGE * np.float32(start), jax.jit(lambda w, g: w - 1e-4 * factor * g)
            for _ in range(3):
                w = call(step, w, LARGE[::-1])

        return program

    result = outcome(program(1, 1), program(1 + 1e-5, factor), disk_budget=0)
    assert result.verdict.exit_code == exit_code


def in_a_loop(function):
    return lambda x: jax.lax.map(function, x[None])[0]


@pytest.mark.parametrize("around", [lambda function: function, in_a_loop])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_loss_of_a_model_that_has_learnt_is_mostly_rounding(outcome, dtype, around):
    """The sum in the softmax is 1 plus so little that no move of the logits changes it."""
    margin = 16 if dtype == "float32" else 11
    logits = (MATRIX + margin * np.eye(64)).astype(jnp.dtype(dtype))
    wide = logits.astype("float64")
    exact = np.log(np.exp(wide).sum(1)) - wide.diagonal()
    loss = calling(jax.jit(around(lambda x: -jax.nn.log_softmax(x).diagonal())), logits)
    unit = float(jnp.finfo(dtype).eps)
    for error, verdict in ((0, Verdict.SAME), (40 * unit, Verdict.DIFFERENT)):
        old = (exact + error).astype(logits.dtype)
        assert outcome(returning(old, logits), loss).verdict is verdict


def test_one_minus_a_mask_is_exact(outcome):
    masked = lambda factor: jax.jit(lambda x, mask: factor * x + (1 - mask * mask) * -1e9)
    old, new = (calling(masked(factor), X, np.float32(X > 0)) for factor in (1, 1.001))
    assert outcome(old, new).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize(
    ("given", "shaped"),
    [
        (MATRIX, lambda w: jnp.stack([w, w])),
        (MATRIX, lambda w: w.reshape(4, -1)),
        (np.stack([MATRIX] * 2), lambda w: w[0]),
    ],
    ids=["a copy on each device", "a part on each device", "one device's row"],
)
def test_an_update_is_judged_by_its_change_in_any_shape(outcome, given, shaped):
    def step(rate):
        update = lambda w: w - rate * jnp.sin(w.astype("bfloat16")).astype("float32")
        return calling(jax.jit(lambda w: shaped(update(w))), given)

    assert outcome(step(1e-3), step(1.002e-3)).verdict is Verdict.SAME
    assert outcome(step(1e-3), step(1.2e-3)).verdict is Verdict.DIFFERENT


def test_a_call_that_cannot_be_traced_shows_its_narrow_type_when_lowered(outcome):
    """As a pmap across processes does."""
    jitted = jax.jit(lambda x: jnp.sin(x.astype("bfloat16")).astype("float32"))
    step = lambda x: jitted(np.asarray(x))
    assert outcome(returning(np.sin(X), X), calling(step, X)).verdict is Verdict.DIFFERENT
    step.lower = jitted.lower
    assert outcome(returning(np.sin(X), X), calling(step, X)).verdict is Verdict.SAME
