"""Keeps a program from writing through the links in its copy of the working folder.

`verify` links what is too large to copy. Here a link becomes a copy just before Python changes
something behind it.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from typing import Any

#: The paths of the copy and of the original, as JSON.
FOLDERS_VARIABLE = "JAX_COMPAT_WORKING_COPY"
_WRITING = os.O_WRONLY | os.O_RDWR
#: Python's audit events that change a folder, and how many paths each begins with.
_CHANGING_A_FOLDER = {"os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.rename": 2}


def copy_links_on_writing() -> None:
    if FOLDERS_VARIABLE not in os.environ or not hasattr(sys, "addaudithook"):
        return
    copy, original = json.loads(os.environ[FOLDERS_VARIABLE])

    def hear(event: str, args: Any) -> None:
        paths = args[: _CHANGING_A_FOLDER.get(event, 0)]
        paths = [os.path.dirname(_absolute(path)) for path in paths]
        if (event == "open" and args[2] & _WRITING) or event in ("os.truncate", "shutil.rmtree"):
            paths = [_absolute(args[0])]
        for path in paths:
            if path.startswith(copy + os.sep) and "__pycache__" not in path:
                _unlink_along(os.path.relpath(path, copy), copy, original)

    sys.addaudithook(hear)


def _absolute(path: Any) -> str:
    return "" if isinstance(path, int) else os.path.abspath(os.fsdecode(path))


def _unlink_along(path: str, copy: str, original: str) -> None:
    for step in path.split(os.sep):
        copy, original = os.path.join(copy, step), os.path.join(original, step)
        is_ours = os.path.islink(copy) and os.readlink(copy) == original
        if is_ours and os.path.isdir(original):
            os.unlink(copy)
            os.mkdir(copy)
            for name in os.listdir(original):
                os.symlink(os.path.join(original, name), os.path.join(copy, name))
        elif is_ours and os.path.isfile(original):
            os.unlink(copy)
            shutil.copy2(original, copy)
