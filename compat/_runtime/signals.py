"""Ctrl-C and SIGTERM while a program runs. They are the program's if it handles them."""

import _thread
import atexit
import importlib
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from .._interruption import (
    announce,
    die_of,
    end_descendants,
    restore_default_handlers,
)

#: The seconds after which the main thread is taken to be stuck in native code.
_PATIENCE = 1
#: As they are before the patch that hides our handler.
_get_handler, _set_handler = signal.getsignal, signal.signal
_ending = _thread.allocate_lock()
_was_interrupted = False


def leave_to_program() -> None:
    restore_default_handlers()
    atexit.register(_end_processes_if_interrupted)  # the first, so it runs after the program's
    if _get_handler(signal.SIGTERM) == signal.SIG_DFL:
        _set_handler(signal.SIGTERM, on_sigterm)
        _watch_from_thread()


def on_uncaught_interrupt() -> None:
    """Python is about to run the exit handlers, and then to die of SIGINT."""
    global _was_interrupted
    _was_interrupted = True
    # Later, this import would make Python forget the interrupt, and exit with 1.
    importlib.import_module("psutil")
    for child in multiprocessing.active_children():  # or Python would wait for them first
        child.terminate()


def _end_processes_if_interrupted() -> None:
    if _was_interrupted:
        end_descendants()


def on_sigterm(number: int, frame: FrameType | None) -> None:
    """It raises nothing, since under `python` no code of the program's would run any more."""
    _terminate(lambda: die_of(number))


def _terminate(die: Callable[[], None]) -> None:
    if _ending.acquire(blocking=False):
        try:
            announce(signal.SIGTERM)
            end_descendants()
        finally:
            die()


def _watch_from_thread() -> None:
    """Python runs no handler during a compilation or a deadlock, and SIGTERM must end those too."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while numbers := reader.recv(64):
            if signal.SIGTERM in numbers and _get_handler(signal.SIGTERM) is on_sigterm:
                time.sleep(_PATIENCE)
                _terminate(lambda: os._exit(128 + signal.SIGTERM))

    _thread.start_new_thread(watch, ())  # a program may wait for all that `threading` knows
    if sys.platform != "win32":
        _keep_from_forks()


def _keep_from_forks() -> None:
    """A fork shares the socket, so a SIGTERM for it would end this process."""
    masks = {}

    def hold() -> None:
        masks[_thread.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, masks.pop(_thread.get_ident()))

    def release_in_fork() -> None:
        signal.set_wakeup_fd(-1)
        if _get_handler(signal.SIGTERM) is on_sigterm:
            _set_handler(signal.SIGTERM, signal.SIG_DFL)
        release()

    os.register_at_fork(before=hold, after_in_parent=release, after_in_child=release_in_fork)


def silence_own_interruption() -> None:
    """In a child. The process that the user started has the one line to say."""
    show = sys.excepthook

    def hook(kind: type[BaseException], *details: Any) -> None:
        if not issubclass(kind, KeyboardInterrupt):
            show(kind, *details)

    sys.excepthook = hook
