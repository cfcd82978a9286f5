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

from ..._paths import is_environment
from .recorder.links import FOLDERS_VARIABLE, link, put_back

#: Past these, files and folders are linked. The smallest files and the top folders are copied.
_MOST_BYTES, _MOST_ENTRIES = 500_000_000, 20_000
#: A folder with one of these names is always linked, as an environment is.
_TOOLS_FOLDERS = (".git", ".hg", ".nox", ".tox", "node_modules", "__pycache__")
#: A path in any other variable is turned to the copy, like one in an argument.
_KEPT_VARIABLES = re.compile(r"PATH|VIRTUAL_ENV|PYTHONPYCACHEPREFIX|CONDA_.*|JAX_COMPAT_.*")
#: As in `/path`, `-o/path`, `key=/path`, `["/path"]` and `file:///path`.
_BEFORE_A_PATH = r"^|^-[A-Za-z]+|file://|[=,:;@'\"\[{(\s]"


@dataclass
class Workplace:
    scratch: Path
    #: Whether the runs share the working folder itself instead.
    is_in_place: bool = False
    original: Path = field(default_factory=Path.cwd)
    #: What could not be copied, and what could not even be linked.
    linked: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    #: What has changed in the original during a run.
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
        # The scratch folder may lie within the working folder, but is not in the copy.
        ours = re.escape(str(self.scratch))
        path = re.compile(f"({_BEFORE_A_PATH})(?!{ours}(?:{end}))(?:{folder})(?={end})")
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
        before, opened = self._survey()
        self._make_copy(before, opened)
        names = [name for name in os.environ if not _KEPT_VARIABLES.fullmatch(name)]
        if self.original == self.original.parent:  # then every path is within the folder
            names = ["PYTHONPATH"] * ("PYTHONPATH" in names)
        variables |= zip(names, self.arguments([os.environ[name] for name in names]))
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
        after, _ = self._survey()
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

    def _survey(self) -> tuple[dict[Path, os.stat_result], list[Path]]:
        """The entries of the folders that are copied, and those folders from the top down."""
        found, opened, waiting = dict[Path, os.stat_result](), list[Path](), deque([Path()])
        while waiting:
            folder = waiting.popleft()
            try:
                names = os.listdir(self.original / folder)
            except OSError:
                if not folder.name:
                    raise
                continue  # it is gone, or will be linked
            if folder.name:
                if folder.name in _TOOLS_FOLDERS or is_environment(self.original / folder):
                    continue
                is_too_large = names and len(found) + len(names) > _MOST_ENTRIES
                if is_too_large or _is_on_no_disk(self.original / folder):
                    self.linked.add(str(folder))
                    continue
            opened.append(folder)
            for path in (folder / name for name in names):
                if self.original / path != self.scratch:
                    with contextlib.suppress(OSError):  # it is gone, or out of anyone's reach
                        found[path] = os.lstat(self.original / path)
                        waiting += [path] * stat.S_ISDIR(found[path].st_mode)
        return found, opened

    def _make_copy(self, entries: dict[Path, os.stat_result], opened: list[Path]) -> None:
        self._copy.mkdir(parents=True)
        for original, copy in zip(self.original.parents, self._copy.parents):
            # Windows may refuse links, and a folder may not be listed.
            with contextlib.suppress(OSError):
                for name in set(os.listdir(original)) - set(os.listdir(copy)):
                    if original / name != self.scratch:
                        link(original / name, copy / name)
        for path in opened:
            (self._copy / path).mkdir(exist_ok=True)
        room = min(_MOST_BYTES, shutil.disk_usage(self.scratch).free // 4)
        others = sorted(entries.keys() - opened, key=lambda path: (entries[path].st_size, path))
        for count, path in enumerate(others):
            mode = entries[path].st_mode
            room -= entries[path].st_size * stat.S_ISREG(mode)
            if path.name != "__pycache__":
                self._bring(path, mode, (room >= 0 and count < _MOST_ENTRIES) or os.name == "nt")

    def _bring(self, path: Path, mode: int, has_room: bool) -> None:
        """Other programs may have changed the entry since the survey, or removed it."""
        source, target = self.original / path, self._copy / path
        with contextlib.suppress(OSError):
            if stat.S_ISLNK(mode):
                target.symlink_to(self.arguments([os.readlink(source)])[0])
                return
            if stat.S_ISREG(mode) and has_room:
                shutil.copy2(source, target)
                return
        target.unlink(missing_ok=True)  # half a copy
        if os.path.lexists(source):
            try:
                link(source, target)
            except OSError:  # Windows may refuse links
                self.left_out.add(str(path))
            else:
                self.linked.update([str(path)] * stat.S_ISREG(mode))


def _is_on_no_disk(folder: Path) -> bool:
    """As /proc is, in which reading a file may never end."""
    with contextlib.suppress(OSError):
        return os.path.ismount(folder) and not shutil.disk_usage(folder).total
    return False


def _state(status: os.stat_result | None) -> object:
    is_file = status and not stat.S_ISDIR(status.st_mode)
    return (status.st_size, status.st_mtime_ns) if status and is_file else bool(status)
