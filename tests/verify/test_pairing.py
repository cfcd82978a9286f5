"""Which call is compared with which, and what an old call with no partner leads to."""

import contextlib
import threading

import jax
import numpy as np
import pytest

from compat._commands.verify.verdict import Verdict

X = np.float32([0.5, 1.5])


def calling(names):
    """A capital is a library's call."""
    return lambda call: [call(abs, X, name=name, by_library=name.isupper()) for name in names]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("ab", "ac", Verdict.OTHER_CALLS),
        ("ab", "a", Verdict.OTHER_CALLS),
        ("a", "ab", Verdict.OTHER_CALLS),
        ("aMb", "NaMbN", Verdict.SAME),
        ("aLMb", "NaMbN", Verdict.INCOMPLETE),
        ("", "", Verdict.NOTHING_COMPARED),
        ("L", "M", Verdict.NOTHING_COMPARED),
    ],
)
def test_only_a_newer_library_may_make_other_calls(outcome, old, new, verdict):
    assert outcome(calling(old), calling(new)).verdict is verdict


def test_a_librarys_extra_calls_do_not_use_up_the_limit(outcome):
    result = outcome(calling("a" * 99), calling("N" * 13 + "a" * 99), calls=31)
    assert result.verdict is Verdict.SAME
    assert result.data["calls"] == {"compared": 31, "agreeing": 31, "left_out": 13}


def test_a_librarys_extra_call_of_the_same_name_is_told_by_its_inputs(outcome):
    def program(*scales):
        return lambda call: [call(abs, X * scale, by_library=True) for scale in scales]

    assert outcome(program(1, 2), program(7, 1, 2)).verdict is Verdict.SAME
    assert outcome(program(1, 2), program(1, 3)).verdict is Verdict.DIFFERENT


def test_calls_may_pair_by_their_order_alone(outcome):
    assert outcome(calling("ab"), calling("cd"), pair_by="order").verdict is Verdict.SAME


def threaded(*jobs):
    def program(call):
        def work(scale, factor):
            with contextlib.suppress(BaseException):  # which stands for the end of the process
                call(lambda x: x * factor, X * scale, name="load")

        for job in jobs:
            thread = threading.Thread(target=work, args=job)
            thread.start()
            thread.join()
        while len(jobs) == 1:
            call(abs, X)

    return program


def test_the_order_of_threads_does_not_matter(outcome):
    old = threaded((1, 1), (2, 1), (2, 5))
    assert outcome(old, threaded((2, 5), (1, 1), (2, 1))).verdict is Verdict.SAME
    assert outcome(old, threaded((2, 5), (1, 1), (4, 1))).verdict is Verdict.DIFFERENT
    assert outcome(old, threaded((2, 6), (1, 1), (2, 1))).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize(("job", "exit_code"), [((1, 1), 0), ((2, 1), 1), ((1, 2), 1)])
def test_a_threads_calls_are_compared_under_a_limit_too(outcome, job, exit_code):
    assert outcome(threaded((1, 1)), threaded(job), calls=3).verdict.exit_code == exit_code


def test_a_call_under_a_trace_is_not_recorded(record):
    def program(call):
        jax.eval_shape(lambda: call(jax.jit(abs), X))
        jax.lax.map(lambda x: call(jax.jit(abs), x), X)
        call(lambda x: call(abs, x, name="inner"), X, name="outer")

    assert [call.function for call in record(program).calls] == ["outer"]
