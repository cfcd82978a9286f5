"""Gives each run a copy of the working folder, so that no run sees another's files."""

import contextlib
import json
import os
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .recorder.links import FOLDERS_VARIABLE

#: Past these, files and folders are linked. The smallest files and the top folders are copied.
_MOST_BYTES, _MOST_ENTRIES = 500_000_000, 20_000
#: A folder with one of these names, or with such a file in it, is always linked.
_TOOLS_FOLDERS = (".git", ".hg", ".nox", ".tox", "node_modules", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass
class Workplace:
    scratch: Path
    #: Whether the runs share the working folder itself instead.
    is_in_place: bool = False
    original: Path = field(default_factory=Path.cwd)
    #: What was too large to copy, and what a run has changed in the original nonetheless.
    linked: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.scratch = self.scratch.resolve()
        self._top = self.scratch / "copy"
        # Its whole path is mirrored, so that `../data` still leads to the data.
        self._copy = self._top.joinpath(*self.original.parts[1:])

    def arguments(self, command: Sequence[str]) -> list[str]:
        """With absolute paths within the working folder turned to the copy."""

        def turned(word: str) -> str:
            option, equals, path = word.partition("=") if word[:1] == "-" else ("", "", word)
            if not (os.path.isabs(path) and Path(path).is_relative_to(self.original)):
                return word
            within = path[len(str(self.original).rstrip(os.sep)) :]
            return f"{option}{equals}{self._copy}{within}"

        return list(command) if self.is_in_place else [turned(word) for word in command]

    def as_original(self, text: str) -> str:
        return text.replace(str(self._copy), str(self.original))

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
        variables[FOLDERS_VARIABLE] = json.dumps([str(self._copy), str(self.original)])
        yield self._copy, {**variables, "PWD": str(self._copy)}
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
                        (copy / name).symlink_to(original / name)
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
                    target.symlink_to(source)
                    self.linked.add(str(path))
            elif stat.S_ISDIR(status.st_mode) and _is_empty(source):
                target.mkdir()
            elif path not in opened and path.name != "__pycache__":
                with contextlib.suppress(OSError):
                    target.symlink_to(source)


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not any(os.scandir(folder))


def _state(status: os.stat_result | None) -> object:
    is_file = status and not stat.S_ISDIR(status.st_mode)
    return (status.st_size, status.st_mtime_ns) if status and is_file else bool(status)
