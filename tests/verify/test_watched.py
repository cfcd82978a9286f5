"""Which calls, arrays and threads count."""

import dataclasses
import enum
import functools
import threading

import jax
import numpy as np
import pytest
from jax.tree_util import Partial

from compat._commands.verify.recorder.arrays import leaves
from compat._commands.verify.recorder.hook import MAKERS, Hook
from compat._commands.verify.verdict import Verdict

X = np.float32([1.5, 2.5])


@pytest.mark.parametrize("kind", ["jvp", "linearize"])
def test_a_forward_derivative_is_compared(outcome, kind):
    def program(slope):
        def program(call):
            make = Hook(call.observer, MAKERS)._calls[f"jax.{kind}"]
            f = jax.jit(lambda x: (x - X) * slope)
            if kind == "jvp":
                make(jax.jvp, (f, (X,), (X,)), {})
            else:
                make(jax.linearize, (f, X), {})[1](X)

        return program

    assert outcome(program(2), program(2)).verdict is Verdict.SAME
    assert outcome(program(2), program(3)).data["first_difference"]["factor"] == 2 / 3


def test_a_call_under_another_transform_is_listed(outcome):
    def program(call):
        jax.checkpoint(functools.partial(call, jax.jit(lambda x: x * 2)))(X)

    result = outcome(lambda call: (call(abs, X), program(call)), lambda c: (c(abs, X), program(c)))
    assert "JAX operations after the last compared call, at" in result.text
    assert "only through a callback" in result.text


def test_the_arrays_in_a_partial_are_compared(outcome, record):
    def program(factor):
        return lambda call: call(lambda x: (x, Partial(np.dot, b=x * factor)), X)

    path = outcome(program(2), program(3)).data["first_difference"]["path"]
    assert path == "result[1]<Partial>.keywords['b']"
    earlier = dataclasses.replace(record(lambda call: call(lambda x: (x,), X)), also=())
    result = outcome(earlier, program(3))
    assert result.verdict is Verdict.SAME and "the arrays in a Partial" in result.text


@pytest.mark.parametrize("transform", [jax.vjp, jax.linearize])
def test_what_a_pullback_holds_is_not_compared(transform):
    assert not list(leaves(transform(jax.numpy.sin, X)[1], ""))


def test_keys_need_not_be_sortable(outcome):
    Key = enum.Enum("Key", "A B")

    def program(factor):
        gradient = jax.grad(lambda x, given: factor * x * given[Key.A][0])
        return lambda call: call(gradient, 1.5, {Key.A: X, Key.B: 3.0}, kind="grad")

    assert outcome(program(1), program(1)).data["values"]["agreeing"] == 4
    assert outcome(program(1), program(2)).data["first_difference"]["measured"]


def in_a_daemon(steps, then=lambda: None):
    def program(call):
        done = threading.Event()

        def work():
            for step in range(steps):
                call(abs, X + step)
            done.set()
            then()

        call.observer.watch_threads()
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        done.wait()
        thread.join(0.3)

    return program


def test_a_daemons_further_calls_count_unless_it_was_cut_off(outcome, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", lambda failure: None)
    assert outcome(in_a_daemon(2), in_a_daemon(4)).verdict is Verdict.OTHER_CALLS
    end = threading.Event()
    result = outcome(in_a_daemon(2, end.wait), in_a_daemon(4))
    end.set()
    assert result.verdict is Verdict.SAME


def test_a_thread_that_fails_only_in_the_new_run_is_a_failure(outcome, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", lambda failure: None)
    result = outcome(in_a_daemon(1), in_a_daemon(1, lambda: 1 / 0))
    assert result.verdict is Verdict.RUNNER_FAILED
    assert "In the new run, 1 thread failed: ZeroDivisionError" in result.text
