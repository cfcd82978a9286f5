"""How a command ends on Ctrl-C or SIGTERM: with one line, and with nothing left behind."""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NoReturn

#: The handlers that Python starts with. Any other, such as that of `nohup`, is somebody's choice.
_DEFAULT_HANDLERS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}
#: The seconds that a process has to end by itself before it is killed.
_GRACE = 3
_SET_CHILD_SUBREAPER = 36


class Interrupted(BaseException):
    """Unwinds a command, so that its `with` blocks delete their temporary files."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextlib.contextmanager
def ending_cleanly() -> Iterator[None]:
    """Within this, either signal ends the process and all that it has started."""
    try:
        for number, default in _DEFAULT_HANDLERS.items():
            if signal.getsignal(number) == default:
                signal.signal(number, _interrupt)
        yield
    except Interrupted as interruption:
        announce(interruption.number)
        die_of(interruption.number)
    finally:
        restore_default_handlers()


def restore_default_handlers() -> None:
    for number, default in _DEFAULT_HANDLERS.items():
        # By code, since under `python -m compat` the runner is another copy of the package.
        code = getattr(signal.getsignal(number), "__code__", None)
        if code == _interrupt.__code__:
            signal.signal(number, default)


def _interrupt(number: int, frame: FrameType | None) -> None:
    if isinstance(sys.exc_info()[1], Interrupted):
        return  # a second signal would cut the cleaning short
    try:
        raise Interrupted(number)
    finally:
        # Before the unwinding, since they may be writing into the folders that it deletes.
        end_descendants()


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """For steps that must not be left half done. A signal takes effect after them."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in _DEFAULT_HANDLERS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in received:
            signal.raise_signal(number)


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """A signal to the whole group may end a child first, and its children would then be lost."""
    if sys.platform != "linux":
        yield
        return
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def end_descendants() -> None:
    import psutil

    def signal_descendants(method: str, known: Iterable[Any] = ()) -> list[Any]:
        reached = []
        # Parents come first, or a shell would report the end of its child.
        for process in dict.fromkeys([*known, *psutil.Process().children(recursive=True)]):
            with contextlib.suppress(psutil.Error):
                # That one frees the program's shared memory when all others have gone, and ends.
                if "multiprocessing.resource_tracker" not in " ".join(process.cmdline()):
                    getattr(process, method)()
                    reached.append(process)
        return reached

    _, survivors = psutil.wait_procs(signal_descendants("terminate"), _GRACE)
    signal_descendants("kill", survivors)


def announce(number: int) -> None:
    word = "interrupted" if number == signal.SIGINT else "terminated"
    with contextlib.suppress(OSError):  # the reader of a pipe may have had the signal too
        os.write(2, os.fsencode(f"jax-compat: {word}\n"))


def die_of(number: int) -> NoReturn:
    """Not an exit code, since a shell goes on with its script unless the signal was the end."""
    for stream in (sys.stdout, sys.stderr):
        # The signal may have come in the middle of a write, or the stream may be closed or None.
        with contextlib.suppress(Exception):
            stream.flush()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container is immune to that
