"""The program's files: which they are, and what each holds before and after the edits."""

import ast
import difflib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..._paths import is_installed
from ..scan_and_fix import files
from ..scan_and_fix.scopes import Import, Names
from ..scan_and_fix.text import SourceBlock, SourceError, split_lines
from . import ownership

OUR_PACKAGE = Path(__file__).resolve().parents[2]


@dataclass(eq=False)
class Source:
    path: Path
    old: bytes
    new: bytes
    has_run: bool

    @cached_property
    def old_document(self) -> files.Document:
        return files.parse(self.path, self.old)

    @property
    def old_blocks(self) -> list[SourceBlock]:
        return self.old_document.blocks

    @cached_property
    def new_blocks(self) -> list[SourceBlock]:
        """To be read once the edits are done."""
        return files.parse(self.path, self.new).blocks

    @cached_property
    def new_imports(self) -> list[Import]:
        return Names(self.new_blocks).imports

    def place_of(self, line: int) -> tuple[int, int]:
        """The index of the block, and the line in it, for a line of the script that ran."""
        for index, block in enumerate(self.old_blocks):
            count = len(split_lines(_ended(block.python)))
            if line <= count or index == len(self.old_blocks) - 1:
                break
            line -= count
        return index, line

    def lines_before(self, index: int) -> int:
        """In the script that ran, before the block of this index."""
        return sum(len(split_lines(_ended(block.python))) for block in self.old_blocks[:index])

    def new_line(self, index: int, line: int) -> int:
        """Where a line of a block is after the edits, or what has taken its place."""
        ranges = [(range(a, b), range(c, d)) for _, a, b, c, d in self._changes[index]]
        return _counterpart(line, ranges, self.old_blocks[index], self.new_blocks[index])

    def old_line(self, index: int, line: int) -> int:
        ranges = [(range(c, d), range(a, b)) for _, a, b, c, d in self._changes[index]]
        return _counterpart(line, ranges, self.new_blocks[index], self.old_blocks[index])

    def is_edited(self, index: int, line: int) -> bool:
        return any(tag != "equal" and a < line <= b for tag, a, b, _, _ in self._changes[index])

    @cached_property
    def _changes(self) -> list[list]:
        pairs = zip(self.old_blocks, self.new_blocks)
        return [
            difflib.SequenceMatcher(None, a.lines, b.lines, False).get_opcodes() for a, b in pairs
        ]


def _counterpart(
    line: int, ranges: list[tuple[range, range]], block: SourceBlock, other: SourceBlock
) -> int:
    own, theirs = next((pair for pair in ranges if line - 1 in pair[0]), (range(0), range(0)))
    if len(own) == len(theirs):
        return line + theirs.start - own.start
    text = block.lines[line - 1]
    likeness = lambda at: difflib.SequenceMatcher(None, text, other.lines[at]).ratio()
    return max(theirs, key=likeness, default=theirs.start) + 1


def as_script(path: Path, raw: bytes) -> bytes:
    """A notebook runs as its cells in order, without IPython's magics and shell commands."""
    document = files.parse(path, raw)
    if document.faults:
        raise SourceError(document.faults[0])
    if isinstance(document, files.Script):
        return raw
    return "".join(_ended(block.python) for block in document.blocks).encode()


def _ended(text: str) -> str:
    return text if text.endswith("\n") else text + "\n"


def root_of(script: Path) -> Path:
    """Its repository, or else its folder."""
    return next((up for up in script.parents if (up / ".git").exists()), script.parent)


def is_own(file: Path, roots: Iterable[Path]) -> bool:
    """Whether the file is the user's to edit."""
    is_ours = file.is_relative_to(OUR_PACKAGE) or file.name == "_jax_compat.py"
    is_within = any(map(file.is_relative_to, roots))
    return is_within and not is_ours and not is_installed(file) and file.is_file()


def importers(of: Iterable[Path], candidates: Iterable[Path]) -> Iterator[Path]:
    """The candidates that import one of those files, directly or through each other."""
    wanted = set(map(_module_name, of))
    waiting = {file: _runs_of_parts(_imports(file)) for file in candidates}
    while found := [file for file, imported in waiting.items() if imported & wanted]:
        for file in found:
            del waiting[file]
            wanted.add(_module_name(file))
            yield file


def imported_by(
    users: Iterable[Path], candidates: Iterable[Path], path: list[Path]
) -> Iterator[Path]:
    """The candidates that those files may import, as in a function that did not run."""
    waiting, rest = list(users), set(candidates)
    while waiting:
        imports = _imports(waiting.pop())
        starts = {tuple(parts[:end]) for parts in imports for end in range(1, len(parts) + 1)}
        places = [folder.resolve().joinpath(*start) for folder in path for start in starts]
        found = rest & {f for at in places for f in (Path(f"{at}.py"), at / "__init__.py")}
        rest -= found
        waiting += found
        yield from found


def uses_jax(file: Path) -> bool:
    """A module of helpers does not count."""
    packages = {parts[0] for parts in _imports(file)}
    return "jax" in packages and not ownership.is_of_helpers(files.read(file))


def _runs_of_parts(paths: list[list[str]]) -> set[str]:
    return {".".join(p[a:b]) for p in paths for b in range(len(p) + 1) for a in range(b)}


def _module_name(file: Path) -> str:
    parts = [] if file.stem == "__init__" else [file.stem]
    for folder in file.parents:
        if not (folder / "__init__.py").exists():
            break
        parts.insert(0, folder.name)
    return ".".join(parts)


def _imports(file: Path) -> list[list[str]]:
    """The parts of each dotted name that it imports."""
    try:
        blocks = files.parse(file, files.read(file)).blocks
    except SourceError:
        return []
    paths = []
    for node in (node for block in blocks for node in ast.walk(block.tree)):
        if isinstance(node, ast.Import):
            paths += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = _module_name(file.with_name("_.py")).split(".")[: -node.level or 0]
            start += node.module.split(".") if node.module else []
            paths += [[*start, alias.name] for alias in node.names]
    return paths


def shown(path: Path) -> str:
    return str(path).removeprefix(os.getcwd() + os.sep)
