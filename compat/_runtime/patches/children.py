"""The ways to start a Python that would not inherit the runner's variables, or not act on them."""

import os
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._settings import VERSION_VARIABLE, with_runner_variables
from ..patcher import UNCHANGED, wrapping


@wrapping
def keep_variables(today: Callable, /, *args: Any, env: Any = None, **options: Any) -> Any:
    if env is None or {VERSION_VARIABLE, os.fsencode(VERSION_VARIABLE)} & {*env}:
        return UNCHANGED
    return today(*args, env=with_runner_variables(env), **options)


@wrapping
def patch_on_unpickling(today: Callable, name: str) -> Any:
    return {"jax_compat": _Bootstrap(), **today(name)}


class _Bootstrap:
    """A child unpickles its preparation data before it imports the program's main module."""

    def __reduce__(self) -> tuple:
        return runpy.run_path, (str(Path(__file__).parents[1] / "bootstrap.py"),)
