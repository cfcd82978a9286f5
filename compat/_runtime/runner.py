"""Runs a script or a module as `python` does, in a patched process."""

import atexit
import builtins
import importlib.util
import os
import pkgutil
import runpy
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from .._interruption import announce
from .._settings import VERSION_VARIABLE
from . import signals, usage
from .devices import request_cpu_devices
from .installation import installer, selection_for
from .public_name import release_public_names
from .report import report
from .unknown_names import explain_uncaught


class ProgramNotFoundError(Exception):
    """There is no such script or module to run."""


def prepare(version: str, devices: int | None = None) -> None:
    """Patch this process, and the children that it will start. Imports no JAX."""
    release_public_names()
    installer.select(selection_for(version, devices))
    if devices:
        request_cpu_devices(devices)
    os.environ[VERSION_VARIABLE] = version


def prepare_child(version: str) -> None:
    prepare(version)
    signals.silence_own_interruption()


def report_at_exit(file: str | None, as_json: bool) -> Callable[[], None]:
    """Have the report written to this file, or else to stderr. The result calls that off."""
    usage.start_recording()
    if file:  # a program that is killed writes no report, and an earlier one must not pass for it
        Path(file).write_text("")
    selection, process = installer.selection, os.getpid()

    @atexit.register
    def write() -> None:
        if selection and os.getpid() == process:  # a fork's report would replace ours
            applied = [patcher.patch for patcher in installer.applied.values()]
            with open(file, "w", encoding="utf-8") if file else nullcontext(sys.stderr) as stream:
                print(report(installer.selection or selection, applied, as_json), file=stream)

    return lambda: atexit.unregister(write)


def run(command: list[str], *, is_module: bool, reads_notebooks: bool = True) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    sys.argv = ["-m", *command[1:]] if is_module else list(command)
    signals.leave_to_program()
    _put_environment_on_path()
    hook_before = sys.excepthook
    try:
        if is_module:
            _run_module(command[0])
        elif reads_notebooks and command[0].endswith(".ipynb"):
            _run_notebook(command[0])
        else:
            _run_path(command[0], main)
    except ProgramNotFoundError:
        raise
    except BaseException as error:
        # The interpreter reports it and picks the exit status, which is a signal for Ctrl-C.
        _hide_runner_from_traceback(hook_before)
        if isinstance(error, KeyboardInterrupt):
            signals.on_uncaught_interrupt()
        raise


def _put_environment_on_path() -> None:
    """As activating it would, so that a `python` that the program starts is this one."""
    folder, path = os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)
    if sys.prefix != sys.base_prefix and folder != path.partition(os.pathsep)[0]:
        os.environ["PATH"] = folder + os.pathsep + path


def _put_first_on_path(folder: str) -> None:
    if not (getattr(sys.flags, "safe_path", False) or sys.flags.isolated):
        sys.path[0] = folder


def _run_module(name: str) -> None:
    _put_first_on_path(os.getcwd())
    parts = name.split(".")
    for length in range(1, len(parts) + 1):
        spec = all(parts) and _find_module(".".join(parts[:length]))
        if not spec:
            raise ProgramNotFoundError(f"no module named {name!r}")
    if spec and spec.submodule_search_locations and not _find_module(f"{name}.__main__"):
        raise ProgramNotFoundError(f"{name!r} is a package that has no __main__ module")
    _run_as_main(name)


def _find_module(name: str) -> Any:
    parent = name.rpartition(".")[0]
    if parent and not hasattr(importlib.import_module(parent), "__path__"):
        return None
    return importlib.util.find_spec(name)


def _run_notebook(path: str) -> None:
    from .notebooks import NotebookError, run_notebook  # slow to import, for every child process

    _put_first_on_path(os.path.dirname(os.path.realpath(path)))
    try:
        run_notebook(path)
    except NotebookError as error:
        raise ProgramNotFoundError(error) from None


def _run_path(path: str, main: ModuleType) -> None:
    file = os.path.abspath(path)
    if container := pkgutil.get_importer(file):  # a folder or a zip file
        if not container.find_spec("__main__"):
            raise ProgramNotFoundError(f"{path!r} holds no __main__ module")
        _put_first_on_path(file)
        return _run_as_main("__main__", alter_argv=False)
    loader = SourceFileLoader("__main__", file)
    try:
        source = loader.get_data(file)
    except OSError as error:
        raise ProgramNotFoundError(f"cannot open {path!r}: {error.strerror}") from None
    _put_first_on_path(os.path.dirname(os.path.realpath(file)))
    vars(main).update(__file__=file, __loader__=loader, __cached__=None)
    exec(compile(source, file, "exec", dont_inherit=True), vars(main))


def _run_as_main(name: str, alter_argv: bool = True) -> None:
    # What `python -m` calls. The public functions put `__main__` and argv back when they
    # return, which breaks the threads and exit handlers that outlive the module's last line.
    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def _hide_runner_from_traceback(hook_before: object) -> None:
    show = sys.excepthook
    is_programs = show is not hook_before

    def hook(kind: type, error: BaseException, traceback: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt) and not is_programs:
            return announce(signal.SIGINT)
        entries: list[TracebackType] = []
        while traceback:
            if traceback.tb_frame.f_code is run.__code__:
                entries.clear()
            elif not usage.is_plumbing(traceback.tb_frame):
                entries.append(traceback)
            traceback = traceback.tb_next
        for entry in reversed(entries):
            traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        show(kind, error.with_traceback(traceback), traceback)
        explain_uncaught(error)

    sys.excepthook = hook
