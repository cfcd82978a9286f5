"""Runs a program in step with a recording: each call is judged, and gives the old results.

Nothing here needs the runner, or any other part of jax-compat than this folder.
"""

import contextlib
import importlib
import io
import random
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .closeness import Tolerances
from .pairing import Pairing
from .recorder.hook import LOOPS, TRANSFORMS, Made, site
from .recorder.observer import Observer, WatchedCall, process_count, spans_processes
from .recording import RecordedCall, Recording, call_of

#: The run is stopped once so many calls have differed.
MOST_DIFFERENCES = 5
#: The seconds for which the program's end waits for the next call of a daemon thread.
_PATIENCE = 5


class Lockstep(Observer):
    def __init__(
        self,
        old: Recording,
        folder: Path,
        tolerances: Tolerances,
        pair_by: str = "title",
        root: int | None = None,
    ) -> None:
        """It writes `folder / "findings"`, for `read_findings`. `pair_by` is a key of `KEYS`."""
        super().__init__(str(folder / "findings"), root)
        self.counts_plain_transforms = old.version > 1
        self.opens_partials = "Partial" in old.also
        #: The modules that `port` wrote. The report names the lines that call them.
        self.helpers: set[str] = set()
        self._old, self._tolerances = old, tolerances
        self._pairing = Pairing(old.calls, folder, pair_by)
        #: It has a byte for each old call that some process has judged.
        self._tally = folder / "tally"
        self._tally.touch()
        self._judged: set[int] = set()
        self._tried: set[int] = set()
        self._judge: Any = None
        self._differences, self._astray = 0, 0.0
        self._turn = threading.RLock()
        self._has_callbacks = self._is_rerunning = self._was_answered = False
        self._has_state = weakref.WeakSet[Made]()

    def imported(self, module: str) -> None:
        if module == "jax":
            monitoring = importlib.import_module("jax.monitoring")
            monitoring.register_event_duration_secs_listener(self._hear_of)

    def _hear_of(self, event: str, seconds: float, **details: Any) -> None:
        if event.endswith("backend_compile_duration") and not self.running():
            self.passed_over()

    def passed_over(self) -> None:
        self.journal.write({"unwatched": site(self.helpers)})

    @property
    def judge(self) -> Any:
        """It is made late, since the program may set JAX's variables before it imports JAX."""
        if not self._judge:
            from .arithmetic import PRODUCT_UNITS
            from .judging import Judge

            platforms = (self._old.platform, sys.modules["jax"].default_backend())
            unit = max(PRODUCT_UNITS.get(str(platform), 0) for platform in platforms)
            self._judge = Judge(self._tolerances, unit)
        return self._judge

    def read(self, leaf: Any) -> Any:
        return self.judge.hold(leaf)

    def call_back(self, through: str, callback: Any, args: Any, kwargs: Any) -> Any:
        if through.endswith("pure_callback"):
            return super().call_back(through, callback, args, kwargs)
        self._has_callbacks = True
        if self._is_rerunning:
            return None
        answer = super().call_back(through, callback, args, kwargs)
        self._was_answered |= answer is not None and through.endswith(("io_callback", ".call"))
        return answer

    def outermost_call(self, made: Made, function: Any, args: Any, kwargs: Any) -> Any:
        # Callbacks are silenced for all threads at once, so then the threads take turns.
        with self._turn if self._has_callbacks else contextlib.nullcontext():
            self._was_answered, self._thread.random_state = False, _random_state()
            return super().outermost_call(made, function, args, kwargs)

    def after(self, call: WatchedCall) -> Any:
        description = self.describe(call.made)
        new = call_of(description, 0)
        old, is_sure = self._partner(new, call)
        entry = {**description, "is_daemon": threading.current_thread().daemon}
        if old and is_sure:
            quietly = self._quietly if self._can_rerun(call, new) else None
            judgement, result = self.judge.judge(old, call, quietly)
            self.journal.write({"call": "paired", **entry, "judgement": judgement.as_data()})
            self._count(old, bool(judgement.first))
            return result
        expected = self._pairing.expected(new)
        if old:
            judgement = self.judge.judge_inputs(old, call)
            self.journal.write({"call": "tentative", **entry, "judgement": judgement.as_data()})
        elif new.order and not new.by_library and (expected or self._old.end == "finished"):
            self.journal.write(
                {"call": "parting", **entry, "expected": expected and expected.number}
            )
            self.stop(together=False)
        else:
            self.journal.write({"call": "extra", **entry})
        # A program that goes on for ever must end, even if some old call never comes.
        self._astray += 0.01 if new.by_library and not old else 1
        if self._old.end != "finished" and self._astray > 2 * len(self._old.calls) + 100:
            self.stop(together=False)
        return call.result

    def end(self, how: str, error: str = "") -> None:
        count, deadline = -1, 0.0
        while how == "finished" and threading.active_count() > 1 and self._left() > 0:
            if self._left() != count:
                count, deadline = self._left(), time.monotonic() + _PATIENCE
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        super().end(how, error)

    def _partner(self, new: RecordedCall, call: WatchedCall) -> tuple[RecordedCall | None, bool]:
        """With False for a call whose inputs differ. A better one may still come for that."""
        with self._turn:
            if old := self._pairing.take_in_order(new):
                return old, True
            candidates = list(self._pairing.candidates(new))
        if spans_processes(call) and new.order:  # no process may go another way than the rest
            old = next((each for each in candidates if each.order == new.order), None)
            return old, bool(old and self._pairing.take(old))
        fallback = None
        for old in candidates:
            if self.judge.has_same_inputs(old, call):
                # Threads may pass the same inputs to functions that close over other values.
                is_hidden = not new.order and not self.judge.has_same_results(old, call)
                if not is_hidden and self._pairing.take(old):
                    return old, True
                fallback = fallback or old
        if fallback and self._pairing.take(fallback):
            return fallback, True
        shapes = [held.shape for held in call.inputs.values()]
        for old in candidates:
            is_alike = [value.shape for value in old.inputs.values()] == shapes
            if old.number not in self._tried and is_alike:
                self._tried.add(old.number)
                return (old, False) if not self.judge.has_same_inputs(old, call) else (None, False)
        return None, False

    def _can_rerun(self, call: WatchedCall, new: RecordedCall) -> bool:
        """Not if that would disturb the program, or if a callback's answer would be needed."""
        sys.modules["jax"].block_until_ready(list(call.results.values()))
        sys.modules["jax"].effects_barrier()
        if spans_processes(call):
            return bool(new.order) and not self._was_answered
        is_eager = call.made.kind in (*TRANSFORMS, *LOOPS)
        has_drawn = self._thread.random_state != _random_state()
        if has_drawn and (is_eager or threading.active_count() == 1):
            self._has_state.add(call.made)
        return not (self._was_answered or call.made in self._has_state)

    @contextlib.contextmanager
    def _quietly(self) -> Iterator[None]:
        with self._turn, contextlib.redirect_stdout(_Filter(sys.stdout)):
            self._is_rerunning = True
            try:
                yield
                sys.modules["jax"].effects_barrier()
            finally:
                self._is_rerunning = False

    def _count(self, old: RecordedCall, differs: bool) -> None:
        with self._tally.open("ab") as tally:
            tally.write(b".")
        self._judged.add(old.number)
        self._differences += differs
        if process_count() > 1:
            own = (call.number for call in self._old.calls if call.order == old.order)
            is_done = self._old.end != "finished" and self._judged.issuperset(own)
        else:
            has_seen_enough = self._differences >= MOST_DIFFERENCES and self._left() > 0
            is_done = has_seen_enough or (self._old.end != "finished" and not self._left())
        if is_done:
            self.stop()

    def _left(self) -> int:
        return len(self._old.calls) - self._tally.stat().st_size


class _Filter(io.TextIOBase):
    """Drops what a call prints when it is run again, but not what the program's threads print."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        others = set(threading.enumerate()) - {threading.current_thread()}
        self._kept = {each.ident for each in others if "Dummy" not in type(each).__name__}

    def write(self, text: str) -> int:
        return self._stream.write(text) if threading.get_ident() in self._kept else len(text)


def _random_state() -> int:
    _, key, *position = np.random.get_state()
    return hash((random.getstate(), key.tobytes(), *position))
