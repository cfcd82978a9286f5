"""Which files a list of paths stands for."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from ..._paths import LIBRARY_FOLDERS, is_environment
from .files import STDIN

_SUFFIXES = {".py", ".ipynb"}
_FOREIGN_FOLDERS = {
    *(".git", ".hg", ".svn", ".ipynb_checkpoints", "__pycache__", "node_modules"),
    *(".venv", ".tox", ".nox", ".eggs"),
    *LIBRARY_FOLDERS,
}

#: Each folder that has a .gitignore, with its patterns, outermost first.
Ignores = list[tuple[Path, GitIgnoreSpec]]
OnError = Callable[[Path, str], None]


def find_files(paths: Iterable[str], on_error: OnError) -> list[Path]:
    """A path that is named is always taken; the filters apply to what lies below it."""
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        is_folder = path != STDIN and os.path.isdir(path)
        for file in _walk(path, on_error) if is_folder else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _walk(root: Path, on_error: OnError) -> Iterator[Path]:
    real_root = root.resolve()
    pending = [(real_root, _inherited_ignores(real_root))]
    while pending:
        folder, ignores = pending.pop()
        shown = root / folder.relative_to(real_root)
        try:
            ignores = ignores + _own_ignores(folder)
            entries = sorted(folder.iterdir())
        except OSError as error:
            on_error(shown, f"cannot be read: {error.strerror}: {error.filename}")
            continue
        subfolders = []
        for entry in entries:
            if os.path.isdir(entry):
                if not (_is_foreign(entry) or _is_ignored(entry, ignores, suffix="/")):
                    subfolders.append((entry, ignores))
            elif entry.suffix.lower() in _SUFFIXES and not _is_ignored(entry, ignores):
                # A link may lead out of the folder that the user asked us to rewrite.
                inside = Path(os.path.realpath(entry)).is_relative_to(real_root)
                if inside and not entry.name.startswith("._"):  # macOS metadata
                    yield shown / entry.name
        pending += reversed(subfolders)


def _is_foreign(folder: Path) -> bool:
    return folder.name in _FOREIGN_FOLDERS or folder.is_symlink() or is_environment(folder)


def _own_ignores(folder: Path) -> Ignores:
    if not (folder / ".gitignore").is_file():
        return []
    patterns: list[Any] = []
    for line in (folder / ".gitignore").read_text("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError):  # git, too, passes over a malformed pattern
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(folder, GitIgnoreSpec(patterns))]


def _inherited_ignores(folder: Path) -> Ignores:
    """The .gitignore files above `folder`, as far up as the root of its repository."""
    lineage = [folder, *folder.parents]
    top = next((i for i, path in enumerate(lineage) if os.path.exists(path / ".git")), 0)
    ignores = [found for path in reversed(lineage[1 : top + 1]) for found in _own_ignores(path)]
    return [] if _is_ignored(folder, ignores, suffix="/") else ignores


def _is_ignored(path: Path, ignores: Ignores, suffix: str = "") -> bool:
    for folder, patterns in reversed(ignores):
        verdict = patterns.check_file(path.relative_to(folder).as_posix() + suffix).include
        if verdict is not None:
            return verdict
    return False
