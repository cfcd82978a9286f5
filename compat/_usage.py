"""Who is asking for an old name or behaviour, and the record of that which `--report` prints."""

import itertools
import os
import sys
from collections import defaultdict
from pathlib import PurePath
from types import FrameType

#: The name under which this package was loaded; the runner does not use `compat`.
PACKAGE = __name__.partition(".")[0]
_PLUMBING = (
    __name__,
    f"{PACKAGE}._revival.",
    f"{PACKAGE}._config",
    f"{PACKAGE}._verify.recorder",
    f"{PACKAGE}._port.",
    "importlib",
    "_frozen_importlib",
)
_MODERN_PACKAGES = frozenset({"jax", "jaxlib", "numpy", PACKAGE})
#: Where `numpy.load` unpickles. The names that it asks for are the file's.
_UNPICKLERS = frozenset(
    f"numpy.lib.{name}" for name in ("format", "npyio", "_format_impl", "_npyio_impl")
)

_users: defaultdict[str, set[str]] = defaultdict(set)
_users_of_behaviours: defaultdict[str, set[str]] = defaultdict(set)


def is_plumbing(frame: FrameType) -> bool:
    """Whether the frame only passes a request on."""
    return str(frame.f_globals.get("__name__")).startswith(_PLUMBING)


def caller() -> FrameType:
    """The frame on whose behalf a name is being looked up."""
    frame = sys._getframe(1)
    while frame.f_back and is_plumbing(frame):
        frame = frame.f_back
    return frame


def is_modern(frame: FrameType) -> bool:
    """Whether the frame is JAX's, NumPy's or ours, and so must see them as they really are."""
    module = str(frame.f_globals.get("__name__"))
    return module.partition(".")[0] in _MODERN_PACKAGES and module not in _UNPICKLERS


def record(old_name: str) -> None:
    frame = caller()
    if not is_modern(frame):
        _users[old_name].add(frame.f_code.co_filename)


def record_behaviour(name: str, frame: FrameType) -> None:
    """Put it down to the nearest code at or above the frame that is neither JAX's nor ours."""
    while frame.f_back and (is_modern(frame) or is_plumbing(frame)):
        frame = frame.f_back
    _users_of_behaviours[name].add(frame.f_code.co_filename)


def report() -> str:
    """Each old name and behaviour used so far, with the files and packages that used it."""
    lines = _section("old names", _users) or ["jax-compat: no old name had to be revived"]
    return "\n".join(lines + _section("old behaviours", _users_of_behaviours))


def _section(title: str, users: dict[str, set[str]]) -> list[str]:
    if not users:
        return []
    width = max(map(len, users))
    lines = [
        f"  {name:{width}}  {', '.join(sorted({_describe(file) for file in files}))}"
        for name, files in sorted(users.items())
    ]
    return [f"jax-compat: {title} used, and by whom", *lines]


def _describe(file: str) -> str:
    parts = PurePath(file).parts
    for folder, package in itertools.pairwise(parts):
        if folder in ("site-packages", "dist-packages"):
            return f"{package.removesuffix('.py')} (package)"
    return file.removeprefix(os.getcwd() + os.sep)
