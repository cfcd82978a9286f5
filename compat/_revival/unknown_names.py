"""Says who wanted a name of JAX that neither today's JAX nor the table has."""

import re
import sys
import traceback
from types import FrameType, ModuleType

from .. import _usage

_MARK = "jax-compat does not know that name"


def is_of_jax(module: str) -> bool:
    return module.partition(".")[0] in ("jax", "jaxlib")


def explanation(frame: FrameType) -> str:
    place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
    if not re.search(r"[/\\](site|dist)-packages[/\\]", place):
        return f"{_MARK}, which is wanted by {place}."
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return (
        f"{_MARK}, which is wanted by the package {package} ({place}). A later release of "
        f"{package} may do without it: `jax-compat setup --replace --with` installs one."
    )


def explain_uncaught(error: BaseException) -> None:
    """For the errors that no hook of ours saw: those of modules that have no row at all."""
    while error.__cause__:  # some packages wrap whatever goes wrong in a lazy import
        error = error.__cause__
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        module = error.obj.__name__
    else:
        module = (error.name or "") if isinstance(error, ImportError) else ""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    askers = [frame for frame in frames if not (_usage.is_modern(frame) or _usage.is_plumbing(frame))]
    is_missing = re.match("No module|cannot import name|module .* has no attribute", str(error))
    if is_of_jax(module) and is_missing and askers and _MARK not in str(error):
        print(explanation(askers[-1]), file=sys.stderr)
