"""Decides which calls count. The recorder and the lockstep share this, so their calls pair up."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .arrays import IN_PARTIAL, as_array, is_traced, leaves
from .hook import (
    CALLBACKS,
    GRADIENTS,
    LINEARIZING,
    LOOP_MAKERS,
    LOOPS,
    MAKERS,
    MAPS,
    TRANSFORMS,
    Hook,
    Made,
    site,
)
from .journal import Journal
from .links import as_original, copy_links_on_writing


class WatchedCall(NamedTuple):
    """An outermost call that has returned."""

    made: Made
    function: Any
    args: Any
    kwargs: Any
    #: By path: what `Observer.read` gave for each array.
    inputs: dict[str, Any]
    result: Any
    #: By path: each leaf of the result that holds numbers.
    results: dict[str, Any]


class Observer:
    """A subclass says how to `read` an input, and what to do `after` a call."""

    #: Whether the program's own transforms count even when there is no map or jit within them.
    counts_plain_transforms = True
    #: Whether the arrays within a `Partial` count.
    opens_partials = True

    def __init__(self, output: str, root: int | None) -> None:
        """`root` is the id of the program's first process, if this is a child of it."""
        self.journal = Journal(output, is_new=root is None)
        self.root = root or os.getpid()
        self.temporary_folder: str | None = None
        self._thread = threading.local()
        self._uses_between: dict[tuple[str, str, str | None], None] = {}
        self._announced_in: int | None = None

    def read(self, leaf: Any) -> Any:
        raise NotImplementedError

    def after(self, call: WatchedCall) -> Any:
        """Gives the result that the program gets."""
        raise NotImplementedError

    def watch(
        self, makers: Sequence[str] = (*MAKERS, *LOOP_MAKERS), noted: Sequence[str] = ()
    ) -> None:
        copy_links_on_writing()
        self.watch_threads()
        Hook(self, makers, noted, CALLBACKS, self.imported).start()

    def watch_threads(self) -> None:
        """A thread's exception does not show in how the program ends."""

        def hear(failure: Any) -> None:
            if not isinstance(failure.exc_value, SystemExit):
                self.journal.write({"thread_error": _traceback(failure.exc_value)})
            report(failure)

        if hasattr(threading, "excepthook"):  # from Python 3.8
            report, threading.excepthook = threading.excepthook, hear

    def passed_over(self) -> None:
        """Hears of each outermost call that saw no numbers, under some other transform."""

    def imported(self, module: str) -> None:
        """Hears of each watched module."""

    def run(self, program: Callable[[], Any]) -> None:
        try:
            program()
        except BaseException as error:
            has_failed = not isinstance(error, SystemExit) or error.code not in (None, 0)
            self.end("failed" if has_failed else "finished", _traceback(error) * has_failed)
            raise
        self.end("finished")

    def end(self, how: str, error: str = "") -> None:
        if os.getpid() == self.root:
            alive = [_name_of(thread) for thread in threading.enumerate()]
            self.journal.write({"end": how, "error": error, "alive": alive})

    def stop(self, *, together: bool = True) -> None:
        """Ends the whole program, from any of its threads and processes.

        `together` says that every process of a multi-process job comes here at the same call.
        """
        self.journal.write({"end": "stopped", "error": ""})
        if self.temporary_folder:
            shutil.rmtree(self.temporary_folder, ignore_errors=True)
        if together and process_count() > 1:  # the first to go would kill the others
            with contextlib.suppress(ImportError):
                from jax.experimental import multihost_utils

                multihost_utils.sync_global_devices("verify")
            stop_at_once(0)
        with self.journal.locked():  # so that no process dies in the middle of an entry
            if os.getpid() != self.root:
                os.kill(self.root, getattr(signal, "SIGKILL", signal.SIGTERM))
            stop_at_once(0)

    def note(self, name: str, gradient: str | None = None) -> None:
        running = self.running()
        (running[0].uses if running else self._uses_between)[name, site(), gradient] = None

    def call_back(self, through: str, callback: Any, args: Any, kwargs: Any) -> Any:
        """It runs on a thread of JAX's, but its own calls belong to the call around it."""
        with self.within(Made("callback", callback)):
            return callback(*args, **kwargs)

    def call(self, made: Made, function: Any, args: Any, kwargs: Any) -> Any:
        running = self.running()
        if not running:
            with self.within(made):
                return self.outermost_call(made, function, args, kwargs)
        if made.kind not in (*TRANSFORMS, *LOOPS):
            gradients = [outer.site for outer in running if outer.kind in GRADIENTS]
            self.note(made.kind, gradients[-1] if gradients else None)
        with self.within(made):
            return function(*args, **kwargs)

    def outermost_call(self, made: Made, function: Any, args: Any, kwargs: Any) -> Any:
        given = self._numeric_leaves(args=args, kwargs=kwargs)
        # Read now, since a donated input is gone afterwards. Transforms and loops donate nothing.
        is_eager = made.kind in (*TRANSFORMS, *LOOPS)
        inputs = None if given is None or is_eager else self._read_all(given)
        result = function(*args, **kwargs)
        results = self._numeric_leaves(result=result)
        if given is None or results is None:
            self.passed_over()
        if given is None or results is None or not self._counts(made):
            self._uses_between.update(made.uses)
            return result
        self._announce()
        inputs = self._read_all(given) if inputs is None else inputs
        result = self.after(WatchedCall(made, function, args, kwargs, inputs, result, results))
        if made.kind in LINEARIZING and isinstance(function, functools.partial) and function.args:
            return (result[0], self._watched_pullback(made, result[1]), *result[2:])
        return result

    def describe(self, made: Made) -> dict[str, Any]:
        """Who made a call, and where."""
        thread, is_root = threading.current_thread(), os.getpid() == self.root
        order = None
        if thread is threading.main_thread() and (is_root or process_count() > 1):
            order = "main" if is_root else f"process {_process_index()}"
        uses_before, self._uses_between = list(self._uses_between), {}
        return {
            "kind": made.kind,
            "function": made.name,
            "made_at": made.site,
            "called_at": site(),
            "by_library": made.by_library,
            "order": order,
            "thread": _name_of(thread),
            "uses": list(made.uses),
            "uses_before": uses_before,
        }

    def running(self) -> list[Made]:
        return vars(self._thread).setdefault("running", [])

    @contextlib.contextmanager
    def within(self, made: Made) -> Iterator[None]:
        self.running().append(made)
        try:
            yield
        finally:
            self.running().pop()

    def _counts(self, made: Made) -> bool:
        """Releases of a library differ most in their plain transforms, so those never count."""
        if made.kind not in TRANSFORMS or (self.counts_plain_transforms and not made.by_library):
            return True
        return any(name in (*MAPS, "jit") for name, _, _ in made.uses)

    def _read_all(self, given: dict[str, Any]) -> dict[str, Any]:
        return {path: self.read(leaf) for path, leaf in given.items()}

    def _announce(self) -> None:
        if self._announced_in != os.getpid():
            self._announced_in, jax = os.getpid(), sys.modules["jax"]
            devices = jax.local_devices()
            entry = {"jax": jax.__version__, "platform": devices[0].platform}
            is_root = os.getpid() == self.root
            counts = {"devices": len(devices), "processes": process_count(), "is_root": is_root}
            self.journal.write({**entry, **counts})

    def _watched_pullback(self, made: Made, pullback: Any) -> Any:
        def pull_back(real: Any, *cotangents: Any) -> Any:
            return self.call(made, lambda *args: real(*args), cotangents, {})

        return sys.modules["jax"].tree_util.Partial(pull_back, pullback)

    def _numeric_leaves(self, **trees: Any) -> dict[str, Any] | None:
        """By path; None under a trace."""
        found = [pair for path, tree in trees.items() for pair in leaves(tree, path)]
        found = [pair for pair in found if self.opens_partials or IN_PARTIAL not in pair[0]]
        if any(is_traced(leaf) for _, leaf in found):
            return None
        arrays = [as_array(leaf) for _, leaf in found]
        if any(map(is_traced, arrays)):
            return None
        return {path: leaf for (path, leaf), array in zip(found, arrays) if array is not None}


def _name_of(thread: threading.Thread) -> str:
    return f"{os.getpid()}.{thread.ident}"


def process_count() -> int:
    jax = sys.modules["jax"]
    return (getattr(jax, "process_count", None) or jax.host_count)()


def spans_processes(call: WatchedCall) -> bool:
    """Whether the other processes of a job may take part in it."""
    if process_count() == 1:
        return False
    kinds = {call.made.kind, *(name for name, _, _ in call.made.uses)}
    arrays = (*call.results.values(), *(leaf for _, leaf in leaves((call.args, call.kwargs), "")))
    is_local = all(getattr(array, "is_fully_addressable", True) for array in arrays)
    return bool(kinds & {*MAPS} or not is_local)


def _process_index() -> int:
    jax = sys.modules["jax"]
    return (getattr(jax, "process_index", None) or jax.host_id)()


def _traceback(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    shown = [
        frame for frame in frames if frame.filename != __file__ and "runpy" not in frame.filename
    ]
    lines = traceback.format_list(shown) + traceback.format_exception_only(type(error), error)
    return as_original("".join(lines))


def stop_at_once(status: int) -> None:
    """An exception could be caught, or make the program save a checkpoint on its way out."""
    for child in multiprocessing.active_children():
        child.terminate()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
