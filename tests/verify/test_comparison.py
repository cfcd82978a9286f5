"""What `verify` makes of two runs. The runs are recorded in this process, and need no old JAX."""

import collections
import itertools
import json
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat._commands.verify import recorder, report
from compat._commands.verify.closeness import Tolerances
from compat._commands.verify.comparison import compare
from compat._commands.verify.recording import read_recording
from compat._commands.verify.verdict import Outcome, Verdict

RANDOM = np.random.RandomState(0)
X = RANDOM.randn(6).astype("float32")
LARGE = RANDOM.randn(64, 1000, 20).astype("float32")


@pytest.fixture
def record(tmp_path):
    """Records a program, which gets a function that makes one call."""
    files = (tmp_path / str(number) for number in itertools.count())

    def record(program):
        file = next(files)
        writer = recorder.Recorder(file, None)

        def call(function, *args, name="step", by_library=False):
            made = recorder.Made("jit", function)
            made.name, made.by_library = name, by_library
            return writer.call(made, function, args, {})

        writer.run(lambda: program(call))
        return read_recording(file)

    return record


@pytest.fixture
def outcome(record):
    def outcome(old, new, **tolerances):
        old, new = record(old), record(new)
        result = Outcome(old, new, "0.3.25", compare(old, new, Tolerances(**tolerances)))
        json.dumps(report.as_data(result), allow_nan=False)
        assert report.as_text(result).startswith(result.verdict.headline)
        return result

    return outcome


def returning(value, *args):
    return lambda call: call(lambda *_: value, *args)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("dtype", "harmless", "harmful"),
    [("float32", 1e-5, 1e-3), ("float16", 2e-3, 3e-2), ("bfloat16", 1e-2, 1e-1)],
)
def test_tolerances_follow_the_dtype(outcome, dtype, harmless, harmful):
    old, near, far = (returning(jnp.asarray(X * (1 + e), dtype)) for e in (0, harmless, harmful))
    assert outcome(old, near).verdict is Verdict.SAME
    assert outcome(old, far).verdict is Verdict.DIFFERENT
    assert outcome(old, far, rtol=0.2).verdict is Verdict.SAME
    assert outcome(old, near, rtol=0, atol=0).verdict is Verdict.DIFFERENT


def test_a_result_is_as_coarse_as_its_inputs(outcome):
    weights = jnp.ones(2, "bfloat16")
    assert outcome(returning(X, weights), returning(X * 1.01, weights)).verdict is Verdict.SAME


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        (X, changed(X, 4, np.nan), "[4]"),
        (changed(X, 1, np.inf), changed(X, 1, -np.inf), "[1]"),
        (np.uint32([2**32 - 1]), np.uint32([2**32 - 2]), "[0]"),
        (X > 0, changed(X > 0, 2, X[2] <= 0), "[2]"),
        (X * 1j, changed(X * 1j, 3, 9), "[3]"),
        (np.float32([-1e30, -1e30, 1, 2]), np.float32([-1e30, -1e30, 1, 3]), "[3]"),
        (X, X.astype("float16"), "the dtype"),
        (X, X[None], "the shape"),
        ({"a": X}, {"a": X, "b": X}, "the structure"),
        (LARGE, changed(LARGE, (40, 777, 3), np.nan), "the count of NaN"),
    ],
)
def test_a_difference_is_found_and_placed(outcome, old, new, where):
    assert outcome(returning(old), returning(old)).verdict is Verdict.SAME
    assert outcome(returning(old), returning(new)).comparison.jump.gap.where == where


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("shape", [LARGE.shape, (LARGE.size,), (8, 8, 1, 40, 25, 20)])
def test_one_element_of_a_large_array_shows(outcome, shape, dtype):
    old = (LARGE * 20).astype(dtype).reshape(shape)
    new = old.copy()
    new.flat[123_457] += 1
    jump = outcome(returning(old), returning(new)).comparison.jump
    assert jump.gap.absolute == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("spec", [P("x"), P(None, ("y", "x")), P("y", None, "x"), P()], ids=str)
def test_a_sharded_array_is_read_shard_by_shard(record, spec):
    mesh = Mesh(np.reshape(jax.devices(), (2, 4)), ("x", "y"))
    sharded = jax.device_put(LARGE, NamedSharding(mesh, spec))
    whole, parts = (record(returning(x)).calls[0].results["result"] for x in (LARGE, sharded))
    np.testing.assert_array_equal(parts.sample, LARGE.flat[recorder.sample_positions(LARGE.size)])
    np.testing.assert_array_equal(parts.range, [LARGE.min(), LARGE.max()])
    np.testing.assert_allclose(parts.sketch, whole.sketch, rtol=1e-9)
    assert len(json.dumps(recorder.describe(sharded))) < 5000


def test_a_donated_input_is_read_first_and_still_donated(record):
    x = jnp.asarray(X) + 0
    run = record(lambda call: call(jax.jit(lambda x: x + 1, donate_argnums=0), x))
    np.testing.assert_array_equal(run.calls[0].inputs["args[0]"].sample, X)
    assert x.is_deleted()


def test_leaves_have_paths_and_static_arguments_are_passed_over(record):
    State = collections.namedtuple("State", "count params")
    state = State(1, {"b": [X, None], "a": jax.random.key(0)})
    run = record(returning(None, state, "text", print))
    paths = ["args[0].count", "args[0].params['a']", "args[0].params['b'][0]"]
    assert [*run.calls[0].inputs] == paths


def test_a_library_may_rename_its_containers(outcome):
    Pair = collections.namedtuple("Pair", "first second")
    assert outcome(returning([X, 2 * X]), returning(Pair(X, 2 * X))).verdict is Verdict.SAME


def test_a_cause_before_the_call_is_told_from_one_in_it(outcome):
    before = outcome(returning(X, X), returning(2 * X, 2 * X))
    within = outcome(returning(X, X), returning(2 * X, X))
    assert "The inputs already differ" in report.as_text(before)
    assert "the call itself differs" in report.as_text(within)
    assert within.comparison.jump.factor == 0.5


def training(steps, error=0.0, jump_at=None):
    """Each step doubles the error of the last."""

    def program(call):
        state = X
        for number in range(1, steps + 1):
            relative = 0.05 if number == jump_at else error * 2**number
            state = call(lambda _, relative=relative: X * np.float32(1 + relative), state)

    return program


@pytest.mark.parametrize(
    ("steps", "jump_at", "verdict"),
    [
        (8, None, Verdict.SAME),
        (12, None, Verdict.ROUNDING),
        (20, None, Verdict.DRIFTED),
        (12, 12, Verdict.DIFFERENT),
    ],
)
def test_rounding_that_builds_up_is_told_from_a_jump(outcome, steps, jump_at, verdict):
    result = outcome(training(steps), training(steps, 2.5e-7, jump_at))
    drift, jump = result.comparison.drift, result.comparison.jump
    assert result.verdict is verdict
    assert (drift and drift.old.number, jump and jump.old.number) == (
        9 if steps > 8 else None,
        jump_at,
    )


def test_a_small_jump_is_not_taken_for_rounding(outcome):
    def program(first, second):
        return lambda call: [call(lambda _, e=e: X * (1 + e), X) for e in (first, second)]

    assert outcome(program(0, 0), program(8e-5, 4e-4)).comparison.jump.old.number == 2


@pytest.mark.parametrize(
    ("index", "factor", "squares", "verdict"),
    [
        (7, 1.002, "w", Verdict.ROUNDING),
        (7, 1.1, "w", Verdict.DIFFERENT),
        (slice(None), 1.002, "w", Verdict.DIFFERENT),
        (7, 1.002, "other", Verdict.DIFFERENT),
    ],
)
def test_adam_may_magnify_the_rounding_of_a_few_weights(outcome, index, factor, squares, verdict):
    old = np.linspace(-2, 1, 50, dtype="float32")
    new = changed(old, index, old[index] * factor)
    states = (returning(({"w": weights}, {squares: old**2})) for weights in (old, new))
    assert outcome(*states).verdict is verdict


def calling(*names):
    return lambda call: [call(abs, X, name=name, by_library=name.isupper()) for name in names]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("ab", "ac", Verdict.OTHER_CALLS),
        ("ab", "a", Verdict.OTHER_CALLS),
        ("a", "ab", Verdict.OTHER_CALLS),
        ("aLMb", "NaMbN", Verdict.SAME),
        ("", "", Verdict.NOTHING_COMPARED),
        ("L", "M", Verdict.NOTHING_COMPARED),
    ],
)
def test_only_the_calls_of_a_library_may_differ(outcome, old, new, verdict):
    assert outcome(calling(*old), calling(*new)).verdict is verdict


def test_the_order_of_threads_does_not_matter(outcome):
    def threaded(*scales):
        def program(call):
            for scale in scales:
                thread = threading.Thread(target=call, args=(abs, X * scale))
                thread.start()
                thread.join()

        return program

    assert outcome(threaded(1, 2, 3), threaded(3, 1, 2)).verdict is Verdict.SAME
    assert outcome(threaded(1, 2, 3), threaded(3, 1, 4)).verdict is Verdict.DIFFERENT


def test_a_call_under_a_trace_is_not_recorded(record):
    def program(call):
        jax.eval_shape(lambda: call(jax.jit(abs), X))
        jax.lax.map(lambda x: call(jax.jit(abs), x), X)
        call(lambda x: call(abs, x, name="inner"), X, name="outer")

    assert [call.function for call in record(program).calls] == ["outer"]
