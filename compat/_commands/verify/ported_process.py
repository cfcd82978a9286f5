"""Runs as Python starts, in each process of a program that is being ported. See `ported.py`.

It is loaded by its path and imports nothing of ours, since the process may have to do without.
"""

import importlib
import importlib.util
import io
import json
import linecache
import os
import random
import runpy
import sys
import traceback
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[2]


def start(options: dict[str, Any]) -> None:
    """The options are a `Surroundings` as JSON."""

    def write(**entry: Any) -> None:
        with open(options["log"], "ab") as log:
            log.write(json.dumps(entry).encode() + b"\n")

    sys.meta_path.insert(0, _Finder(options["blocks_compat"], options["modules"], options["homes"]))
    if options["sources"]:
        _read_instead(options["sources"])
    random.seed(0)  # so that a program that does not seed them is repeatable; NumPy's is below
    _count_compilations(write)
    if options["observer"]:
        runpy.run_path(str(_PACKAGE / "_runtime/bootstrap.py"))
        importlib.import_module(f"_jax_compat.{options['observer']}").start(write)


class _Finder:
    def __init__(self, blocks_compat: bool, modules: dict[str, str], homes: dict[str, str]) -> None:
        self._blocks_compat, self._modules, self._homes = blocks_compat, modules, homes

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in self._homes and self._homes[name] not in map(original_of, sys.path):
            return None
        if name in self._modules:
            file = self._modules[name]
            return importlib.util.spec_from_file_location(name, file)
        if name == "numpy.random" and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _SeedingLoader(name, str(spec.origin))
            return spec
        if self._blocks_compat and name in ("compat", "jax_compat", "_jax_compat"):
            found = PathFinder.find_spec(name)  # the program may have a `compat` of its own
            if name == "compat" and found and Path(found.origin or "").resolve().parent != _PACKAGE:
                return found
            raise ModuleNotFoundError(
                f"No module named {name!r}: this run is without it", name=name
            )
        return None


class _SeedingLoader(SourceFileLoader):
    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        module.seed(0)


def original_of(path: Any) -> str:
    """The user's own file, for one in a run's copy of the working folder."""
    real = os.path.realpath(path)
    copy, original = json.loads(os.environ.get("JAX_COMPAT_WORKING_COPY", '["", ""]'))
    return original + real[len(copy) :] if copy and Path(real).is_relative_to(copy) else real


def _read_instead(sources: dict[str, str]) -> None:
    """Python reads each of these files from another, so the user's files need not change."""
    open_code, get_data, get_code = (
        io.open_code,
        SourceFileLoader.get_data,
        SourceFileLoader.get_code,
    )

    def source_of(path: str) -> bytes | None:
        if (other := sources.get(original_of(path))) is None:
            return None
        source = Path(other).read_bytes()
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[path] = len(source), None, lines, path  # for tracebacks
        return source

    def code_of(loader: SourceFileLoader, name: str) -> Any:
        source = source_of(loader.path)  # and no cached bytecode is read or written
        return (
            get_code(loader, name) if source is None else loader.source_to_code(source, loader.path)
        )

    io.open_code = lambda path: io.BytesIO(s) if (s := source_of(path)) else open_code(path)
    SourceFileLoader.get_data = lambda self, path: source_of(path) or get_data(self, path)  # type: ignore
    SourceFileLoader.get_code = code_of  # type: ignore


def _observers_code(*methods: str) -> set[CodeType]:
    """Of every `Observer`, under either name that `watched_process.py` gives this folder."""
    packages = "_jax_compat._commands.verify", "_jax_compat_verify"
    modules = filter(None, (sys.modules.get(f"{name}.recorder.observer") for name in packages))
    kinds = (kind for each in modules for kind in (each.Observer, *each.Observer.__subclasses__()))
    return {getattr(kind, name).__code__ for kind in kinds for name in methods}


def _count_compilations(write: Any) -> None:
    """Those of the program, and not those that the comparison needs."""
    is_listening = False

    def hear(event: str, seconds: float, **details: Any) -> None:
        if event.endswith("backend_compile_duration"):
            running = {frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())}
            if running.isdisjoint(_observers_code("read", "after", "_numeric_leaves")):
                is_in_call = running & _observers_code("outermost_call")
                write(compiled="in_calls" if is_in_call else "elsewhere")

    def wait_for_jax(event: str, args: Any) -> None:
        nonlocal is_listening
        if event == "import" and not is_listening:
            monitoring = sys.modules.get("jax.monitoring")
            if register := getattr(monitoring, "register_event_duration_secs_listener", None):
                is_listening = True
                register(hear)

    sys.addaudithook(wait_for_jax)
