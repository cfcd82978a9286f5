"""The `setup` command that helps a program which has ended on a missing or broken package."""

import itertools
import shlex
import sys
import traceback
from pathlib import Path

from ..._paths import is_installed
from ..._runtime.program import UserProgram
from ..._runtime.unknown_names import is_of_jax
from ..environment_record import recorded_setup


def setup_hint(error: BaseException, program: UserProgram) -> str | None:
    while error.__cause__:
        error = error.__cause__
    module = isinstance(error, Exception) and _module_at_fault(error)  # an exit is no fault
    if not module or is_of_jax(module):
        return None
    top = module.partition(".")[0]
    command, failing, checked = recorded_setup()
    is_missing = isinstance(error, ModuleNotFoundError) and error.name == top
    if is_missing and _is_own(top):
        return None
    problem, words = "does not import", ["--with", "PACKAGE==VERSION"]
    if is_missing and (option := _place_of_without(top, command)):
        del command[option]
        remedy, words = "`--without` left it out; to install it", ["--import", module]
    elif top in failing:
        remedy = "`setup` found no release that works; to name one"
    elif module in sys.modules:
        problem, remedy = "lacks that name", "to name another release"
    elif module in checked:
        remedy = "it did when `setup` tried it; to name another release"
    elif is_missing:
        remedy, words = "to install it, if its package is known", ["--import", module]
    else:
        remedy, words = "to repair it", ["--import", module]
    command = command or ["." if program.is_module else program.command[0]]
    command_line = shlex.join(["jax-compat", "setup", *command, *words])
    return f"jax-compat: {module} {problem}; {remedy}: {command_line}"


def _is_own(module: str) -> bool:
    """Then the program is started from the wrong folder, and no package is missing."""
    places = (f"{above}{module}{end}" for above in ("", "*/") for end in (".py", "/__init__.py"))
    return any(next(Path.cwd().glob(place), None) for place in places)


def _place_of_without(module: str, command: list[str]) -> slice | None:
    for at, (option, name) in enumerate(itertools.pairwise(command)):
        if option == "--without" and name.lower().replace("-", "_") == module.lower():
            return slice(at, at + 2)
    return None


def _module_at_fault(error: BaseException) -> str | None:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        name = frame.f_globals.get("__name__")
        is_loading = frame.f_code.co_name == "<module>" and name != "__main__"
        if is_loading and is_installed(frame.f_code.co_filename):
            return name
    if not isinstance(error, ImportError) or not error.name:
        return None
    top = error.name.partition(".")[0]
    if top in sys.modules:
        return error.name if is_installed(getattr(sys.modules[top], "__file__", "")) else None
    return None if top in sys.stdlib_module_names else top
