"""Who is asking for an old name, and the record of that which `--report` prints."""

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
    "importlib",
    "_frozen_importlib",
)
_MODERN_PACKAGES = frozenset({"jax", "jaxlib", "numpy", PACKAGE})

_users: defaultdict[str, set[str]] = defaultdict(set)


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
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _MODERN_PACKAGES


def record(old_name: str) -> None:
    frame = caller()
    if not is_modern(frame):
        _users[old_name].add(frame.f_code.co_filename)


def report() -> str:
    """Each old name used so far, with the files and installed packages that used it."""
    if not _users:
        return "jax-compat: no old name had to be revived"
    width = max(map(len, _users))
    lines = [
        f"  {name:{width}}  {', '.join(sorted({_describe(file) for file in files}))}"
        for name, files in sorted(_users.items())
    ]
    return "\n".join(["jax-compat: old names used, and by whom", *lines])


def _describe(file: str) -> str:
    parts = PurePath(file).parts
    for folder, package in itertools.pairwise(parts):
        if folder in ("site-packages", "dist-packages"):
            return f"{package.removesuffix('.py')} (package)"
    return file.removeprefix(os.getcwd() + os.sep)
