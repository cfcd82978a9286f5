"""The `setup` command that helps a program which has ended on a missing or broken package."""

import shlex
import sys
import traceback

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
    command, failing = recorded_setup()
    if module.partition(".")[0] in failing:
        remedy, words = "`setup` found no release that works; to name one", ["--with", "PACKAGE"]
    else:
        remedy, words = "to install or repair it", ["--import", module]
    command = command or ["." if program.is_module else program.command[0]]
    command_line = shlex.join(["jax-compat", "setup", *command, *words])
    return f"jax-compat: {module} does not import; {remedy}: {command_line}"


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
