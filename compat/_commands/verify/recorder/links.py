"""Keeps a program that runs in a copy of the working folder from changing the user's files.

`verify` links what is too large to copy, and what lies around the folder. Here a link becomes a
copy just before Python changes something behind it.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from typing import Any

#: As JSON: the folder below which the copy's whole path is mirrored, and an empty one for `_keep`.
FOLDERS_VARIABLE = "JAX_COMPAT_LINKED_FOLDERS"
_WRITING = os.O_WRONLY | os.O_RDWR
#: Python's audit events that change a folder, with the positions of the paths of its entries.
_CHANGING_A_FOLDER = {"os.mkdir": [0], "os.remove": [0], "os.rename": [0, 1], "os.symlink": [1]}
#: These change what their first argument leads to, or open the way to that.
_FOLLOWING_LINKS = ("os.truncate", "os.rmdir", "shutil.rmtree", "os.chdir", "os.link", "os.chmod")
_MOST_LINKS = 40


def link(original: Any, copy: Any) -> None:
    """A `.` in its target tells it from a link of the user's, wherever the program moves it."""
    folder, name = os.path.split(original)
    os.symlink(os.path.join(folder, os.curdir, name), copy)


def as_original(text: str) -> str:
    """With the paths of the user's files in place of the copy's, which will be gone."""
    folders = os.environ.get(FOLDERS_VARIABLE)
    return text.replace(json.loads(folders)[0], "") if folders else text


def copy_links_on_writing() -> None:
    if FOLDERS_VARIABLE not in os.environ or not hasattr(sys, "addaudithook"):
        return
    top, kept = json.loads(os.environ[FOLDERS_VARIABLE])
    started = os.stat(top).st_mtime

    def hear(event: str, args: Any) -> None:
        paths = [os.path.dirname(_absolute(args[at])) for at in _CHANGING_A_FOLDER.get(event, ())]
        if (event == "open" and args[2] & _WRITING) or event in _FOLLOWING_LINKS:
            paths = [_absolute(args[0])]
        places = [_unlink_along(path) for path in paths if path and "__pycache__" not in path]
        if event == "os.rename" and len(places) == 2:
            source = os.path.join(places[0], os.path.basename(_absolute(args[0])))
            was_within, is_within = ((each + os.sep).startswith(top + os.sep) for each in places)
            if was_within and not is_within:
                _unlink_below(source)
            elif is_within and not was_within and os.path.lexists(source):
                _keep(source, kept, started)

    sys.addaudithook(hear)


def _absolute(path: Any) -> str:
    if isinstance(path, int):
        return ""
    path = os.fsdecode(path).rstrip(os.sep)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _unlink_along(path: str, links: int = 0) -> str:
    """Gives the real path."""
    place, *steps = path.split(os.sep)
    place += os.sep
    for step in steps:
        place = os.path.normpath(os.path.join(place, step))
        _unlink(place)
        if os.path.islink(place) and links < _MOST_LINKS:  # the user's link may lead to one of ours
            target = os.path.join(os.path.dirname(place), os.readlink(place))
            place = _unlink_along(target, links + 1)
    return place


def _unlink(copy: str) -> None:
    original = os.readlink(copy) if os.path.islink(copy) else ""
    if not (os.path.isabs(original) and os.path.basename(os.path.dirname(original)) == os.curdir):
        return
    if os.path.isdir(original):
        names = os.listdir(original)
        os.unlink(copy)
        os.mkdir(copy)
        for name in names:
            link(os.path.join(original, name), os.path.join(copy, name))
    elif os.path.isfile(original):
        os.unlink(copy)
        shutil.copy2(original, copy)


def _unlink_below(path: str) -> None:
    """What leaves the copy must not lead back to the user's files."""
    _unlink(path)
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            _unlink_below(os.path.join(path, name))


def _keep(source: str, kept: str, started: float) -> None:
    """What is moved into the copy would be deleted with it, so `put_back` gets a duplicate."""
    is_temporary = source.startswith(os.path.realpath(tempfile.gettempdir()) + os.sep)
    if is_temporary and os.lstat(source).st_mtime > started:  # the run's own
        return
    folder = tempfile.mkdtemp(dir=kept)
    if os.path.isdir(source) and not os.path.islink(source):
        shutil.copytree(source, os.path.join(folder, "content"), symlinks=True)
    else:
        shutil.copy2(source, os.path.join(folder, "content"), follow_symlinks=False)
    os.symlink(source, os.path.join(folder, "place"))


def put_back(kept: str) -> list[str]:
    """Restores what a run has moved into its copy, and gives the paths."""
    places = []
    folders = (os.path.join(kept, name) for name in os.listdir(kept))
    for folder in sorted(folders, key=os.path.getmtime):
        note = os.path.join(folder, "place")
        if os.path.islink(note) and not os.path.lexists(os.readlink(note)):
            places.append(os.readlink(note))
            os.makedirs(os.path.dirname(places[-1]), exist_ok=True)
            shutil.move(os.path.join(folder, "content"), places[-1])
    return places
