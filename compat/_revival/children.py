"""Passes the revival on to every Python that this process starts, however it does.

A variable in the environment carries the version, and jax_compat.pth acts on it.
"""

import functools
import multiprocessing.spawn
import os
import runpy
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from .importer import Watcher

VARIABLE = "JAX_COMPAT_AS"


def pass_on(version: str) -> None:
    os.environ[VARIABLE] = version
    _follow_launchers()


@functools.cache
def _follow_launchers() -> None:
    """For the children that would not inherit the variable, or would not act on it."""
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_with_variable(self: Any, *args: Any, **options: Any) -> None:
        if options.get("env") is not None and os.fsencode(VARIABLE) not in [*options["env"]]:
            options["env"] = _with_variable(options["env"])
        start(self, *args, **options)

    subprocess.Popen.__init__ = start_with_variable  # type: ignore[method-assign]

    prepare = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {
        "jax_compat": _ReviveOnUnpickling(),
        **prepare(name),
    }

    watcher = Watcher(["ray"], _follow_ray)
    sys.meta_path.insert(0, watcher)
    watcher.announce_loaded()


def _with_variable(variables: Mapping[str, str]) -> dict[str, str]:
    return {VARIABLE: os.environ.get(VARIABLE, ""), **variables}


class _ReviveOnUnpickling:
    """Where the package is only on the path, and so has no startup file. A child unpickles its
    preparation data before it imports the program's main module."""

    def __reduce__(self) -> tuple:
        return runpy.run_path, (str(Path(__file__).with_name("bootstrap.py")),)


def _follow_ray(ray: ModuleType) -> None:
    """The workers of a cluster that is running already are no children of its driver."""
    if not (init := vars(ray).get("init")):
        return

    @functools.wraps(init)
    def init_with_variable(*args: Any, **options: Any) -> Any:
        # Ray takes the job's environment from `job_config` only while `runtime_env` is empty.
        given = options.get("runtime_env") or getattr(options.get("job_config"), "runtime_env", {})
        variables = _with_variable((given or {}).get("env_vars") or {})
        return init(*args, **{**options, "runtime_env": {**(given or {}), "env_vars": variables}})

    vars(ray)["init"] = init_with_variable
