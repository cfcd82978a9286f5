"""Says who wanted a name of JAX that neither today's JAX nor the catalog has."""

import re
import sys
import traceback
from types import FrameType, ModuleType

from .._paths import is_installed
from . import usage

_MARK = "jax-compat does not know that name"


def is_of_jax(module: str) -> bool:
    return module.partition(".")[0] in ("jax", "jaxlib")


def explanation(frame: FrameType) -> str:
    place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    if package == "__main__":
        return f"{_MARK}, which the program wants in {place}."
    is_library = is_installed(frame.f_code.co_filename)
    advice = f" A later release of {package} may do without it." if is_library else ""
    return f"{_MARK}, which the package {package} wants in {place}.{advice}"


def explain_uncaught(error: BaseException) -> None:
    """For the errors that no hook of ours saw: those of modules that the catalog lacks."""
    while error.__cause__:  # some packages wrap whatever goes wrong in a lazy import
        error = error.__cause__
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        module = error.obj.__name__
    else:
        module = (error.name or "") if isinstance(error, ImportError) else ""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    askers = [one for one in frames if usage.is_outside_jax(one)]
    is_missing = re.match("No module|cannot import name|module .* has no attribute", str(error))
    if is_of_jax(module) and is_missing and askers and _MARK not in str(error):
        print(explanation(askers[-1]), file=sys.stderr)
