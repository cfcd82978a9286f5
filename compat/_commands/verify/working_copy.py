"""Gives each run a copy of the working folder, so that no run sees another's files."""

import contextlib
import json
import os
import re
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .recorder.links import FOLDERS_VARIABLE, link, put_back

#: Past these, files and folders are linked. The smallest files and the top folders are copied.
_MOST_BYTES, _MOST_ENTRIES = 500_000_000, 20_000
#: A folder with one of these names, or with such a file in it, is always linked.
_TOOLS_FOLDERS = (".git", ".hg", ".nox", ".tox", "node_modules", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
#: As in `/path`, `-o/path`, `key=/path`, `["/path"]` and `file:///path`.
_BEFORE_A_PATH = r"^|^-[A-Za-z]+|file://|[=,:;@'\"\[{(\s]"


@dataclass
class Workplace:
    scratch: Path
    #: Whether the runs share the working folder itself instead.
    is_in_place: bool = False
    original: Path = field(default_factory=Path.cwd)
    #: What was too large to copy, and what a run has changed in the original nonetheless.
    linked: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    #: What a run has moved into its copy, and what it has written around its copy.
    restored: set[str] = field(default_factory=set)
    discarded: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.scratch = self.scratch.resolve()
        self._top = self.scratch / "copy"
        # Its whole path is mirrored, so that `../data` still leads to the data.
        self._copy = self._top.joinpath(*self.original.parts[1:])

    def arguments(self, command: Sequence[str]) -> list[str]:
        """With absolute paths within the working folder turned to the copy."""
        if self.is_in_place:
            return list(command)
        names = {str(self.original)}
        if os.path.realpath(shells := os.environ.get("PWD", "")) in names and os.path.isabs(shells):
            names.add(shells)  # it may lead through a link
        folder = "|".join(re.escape(name.rstrip(os.sep)) for name in names)
        end = r"[/\\]" if self.original == self.original.parent else r"[/\\,:;'\"\]})\s]|$"
        path = re.compile(f"({_BEFORE_A_PATH})(?:{folder})(?={end})")
        return [path.sub(lambda found: f"{found[1]}{self._copy}", word) for word in command]

    def as_original(self, text: str) -> str:
        return text.replace(str(self._top), self.original.drive)

    @contextlib.contextmanager
    def fresh(self) -> Iterator[tuple[Path, dict[str, str]]]:
        """The folder for one run, and the variables to give it."""
        variables = {"JAX_COMPAT_SCRATCH": str(self.scratch)}
        if self.is_in_place:
            yield self.original, variables
            return
        before = self._survey()
        self._make_copy(before)
        paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        variables["PYTHONPATH"] = os.pathsep.join(self.arguments(paths))
        # `ported_process.py` finds the user's files by this.
        variables["JAX_COMPAT_WORKING_COPY"] = json.dumps([str(self._copy), str(self.original)])
        with tempfile.TemporaryDirectory(dir=self.scratch) as kept:
            variables[FOLDERS_VARIABLE] = json.dumps([str(self._top), kept])
            try:
                yield self._copy, {**variables, "PWD": str(self._copy)}
            finally:
                self.restored.update(put_back(kept))
        self.discarded.update(self._written_around())
        with tempfile.TemporaryDirectory(dir=self.scratch) as bin:  # it deletes read-only files too
            self._top.rename(Path(bin, "copy"))
        after = self._survey()
        for stream in (1, 2):  # our own output may go to a file there
            with contextlib.suppress(OSError):
                ours = os.fstat(stream)
                after |= {p: before[p] for p in before if os.path.samestat(before[p], ours)}
        self.changed |= {
            str(path)
            for path in before.keys() | after.keys()
            if _state(before.get(path)) != _state(after.get(path)) and path.name != "__pycache__"
        }

    def _written_around(self) -> Iterator[str]:
        """The folders above the copy start with nothing but links and the way down to it."""
        for below, _ in zip((self._copy, *self._copy.parents), self.original.parents):
            for path in below.parent.glob("*"):
                if path != below and not path.is_symlink():
                    yield os.path.relpath(path, self._copy)

    def _survey(self) -> dict[Path, os.stat_result]:
        """The entries of the folders that are copied, from the top down."""
        found, waiting = dict[Path, os.stat_result](), deque([Path()])
        while waiting:
            folder = waiting.popleft()
            with contextlib.suppress(OSError):  # a folder that cannot be read is linked
                names = os.listdir(self.original / folder)
                is_tools = folder.name in _TOOLS_FOLDERS or {*names} & {*_ENVIRONMENT_MARKS}
                if folder.name and (is_tools or len(found) + len(names) > _MOST_ENTRIES):
                    self.linked |= set() if is_tools else {str(folder)}
                    continue
                for path in (folder / name for name in names):
                    if self.original / path != self.scratch:
                        found[path] = os.lstat(self.original / path)
                        waiting += [path] * stat.S_ISDIR(found[path].st_mode)
        return found

    def _make_copy(self, entries: dict[Path, os.stat_result]) -> None:
        self._copy.mkdir(parents=True)
        for original, copy in zip(self.original.parents, self._copy.parents):
            # Windows may refuse links, and a folder may not be listed.
            with contextlib.suppress(OSError):
                for name in set(os.listdir(original)) - set(os.listdir(copy)):
                    if original / name != self.scratch:
                        link(original / name, copy / name)
        opened = {path.parent for path in entries}
        for path in sorted(opened):
            (self._copy / path).mkdir(exist_ok=True)
        room = _MOST_BYTES
        for path, status in sorted(entries.items(), key=lambda entry: entry[1].st_size):
            source, target = self.original / path, self._copy / path
            if stat.S_ISLNK(status.st_mode):
                target.symlink_to(self.arguments([os.readlink(source)])[0])
            elif stat.S_ISREG(status.st_mode) and os.access(source, os.R_OK):
                room -= status.st_size
                if room >= 0 or os.name == "nt":
                    shutil.copy2(source, target)
                else:
                    link(source, target)
                    self.linked.add(str(path))
            elif stat.S_ISDIR(status.st_mode) and _is_empty(source):
                target.mkdir()
            elif path not in opened and path.name != "__pycache__":
                with contextlib.suppress(OSError):
                    link(source, target)


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not any(os.scandir(folder))


def _state(status: os.stat_result | None) -> object:
    is_file = status and not stat.S_ISDIR(status.st_mode)
    return (status.st_size, status.st_mtime_ns) if status and is_file else bool(status)
