"""A process that runs the program on today's JAX: `python watched_process.py OPTIONS`.

The options are `processes.Watching` as JSON. This file is run by its path, since the program may
have a module of its own called `compat`, or may have to do without ours.
"""

import importlib
import json
import runpy
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

_FOLDER = Path(__file__).parent


def _own_module(options: dict[str, Any], name: str) -> Any:
    """With no runner, this folder is loaded as a package by itself."""
    if options["version"]:
        runpy.run_path(str(_FOLDER.parents[1] / "_runtime/bootstrap.py"))
        return importlib.import_module(f"_jax_compat._commands.verify.{name}")
    package = sys.modules.setdefault("_jax_compat_verify", ModuleType("_jax_compat_verify"))
    package.__path__ = [str(_FOLDER)]
    return importlib.import_module(f"_jax_compat_verify.{name}")


def watch_child(options: dict[str, Any]) -> None:
    if not options["version"]:  # the runner sees to its own children
        _own_module(options, "recorder.main").use_cpu_devices(options["devices"], is_child=True)
    _own_module(options, "watching").watch(options)


def _main(options: dict[str, Any]) -> None:
    watching, command = _own_module(options, "watching"), options["command"]
    plain = _own_module(options, "recorder.main")
    program = lambda: plain.run_program(command, options["is_module"], options["cells"])
    if options["version"]:
        runner = importlib.import_module("_jax_compat._runtime.runner")
        runner.prepare(options["version"], options["devices"])
        if not options["cells"]:  # `port` gives a notebook as a script
            is_module = options["is_module"]
            program = lambda: runner.run(command, is_module=is_module, reads_notebooks=False)
    else:
        plain.use_cpu_devices(options["devices"])
    observer = watching.watch(options)
    _own_module(options, "recorder.children").watch_children(observer, __file__, options)
    observer.run(program)


if __name__ == "__main__":
    _main(json.loads(sys.argv[1]))
