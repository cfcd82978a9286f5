"""The repositories that one program runs in, and the packages that it can reach from there."""

import ast
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from .reading.sources import parse

_MARKS = (
    ".git",
    "requirements*.txt",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "environment.y*ml",
)


def repository_around(folder: Path) -> Path | None:
    """A home folder that is kept in git is none."""
    for candidate in (folder, *folder.parents):
        if candidate in (Path.home(), candidate.parent):
            break
        if is_repository(candidate):
            return candidate
    return None


def is_repository(folder: Path) -> bool:
    return any(next(folder.glob(mark), None) for mark in _MARKS)


def files_of(module: str, roots: Sequence[Path]) -> list[Path]:
    """What importing the module runs, if it is in one of these folders."""
    parts = module.split(".")
    stems = [root.joinpath(*parts[:n]) for root in roots for n in range(1, len(parts) + 1)]
    files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
    return [file for file in files if file.is_file()]


def reached_modules(starts: Sequence[Path], roots: Sequence[Path]) -> set[str]:
    """The modules from elsewhere that these files import, also by way of others under `roots`."""
    return reached(starts, roots)[1]


def reached(starts: Sequence[Path], roots: Sequence[Path]) -> tuple[set[Path], set[str]]:
    """The files under `roots` that these reach, and the modules from elsewhere."""
    waiting, seen, outside = list(starts), set(starts), set()
    while waiting:
        file = waiting.pop()
        for module, level in _imports(file):
            within = [*file.parents][level - 1 : level] if level else roots
            own = files_of(module, within)
            waiting += set(own) - seen
            seen.update(own)
            if not (own or level or module.partition(".")[0] in sys.stdlib_module_names):
                outside.add(module)
    return seen, outside


def _imports(file: Path) -> Iterator[tuple[str, int]]:
    """Each dotted path, with the number of dots before it."""
    for node in ast.walk(parse(file) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ".".join(filter(None, [node.module, alias.name])), node.level
