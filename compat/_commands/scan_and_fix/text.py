"""Python source as UTF-8 bytes, which is what `ast` counts columns in, and edits to it."""

import ast
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

Located = ast.expr | ast.stmt | ast.alias | ast.keyword


class SourceError(Exception):
    """A file that is left alone. The message gives the cause."""


@dataclass(frozen=True, order=True)
class Edit:
    """Put `text` in place of the bytes from `start` to `end` of one block."""

    start: int
    end: int
    text: str


class SourceBlock:
    """A piece of Python that parses by itself: a whole file, or one cell of a notebook.

    `python` is `text` with IPython's syntax masked, at the same lines and columns.
    `frozen_lines` are read but never edited. `margins` gives for each line the width of a prompt
    that `python` lacks, and is empty if there are none.
    """

    def __init__(
        self,
        text: str,
        *,
        cell: int | None = None,
        python: str | None = None,
        frozen_lines: frozenset[int] = frozenset(),
        margins: tuple[int, ...] = (),
    ) -> None:
        self.text = text
        self.cell = cell
        self.frozen_lines = frozen_lines
        self.python = re.sub(r"\r\n?", "\n", text if python is None else python)
        self.tree = self._parse()
        if margins:
            _shift_columns(self.tree, margins)
        self.data = text.encode()
        self.lines = self.data.splitlines(keepends=True)
        self._line_starts = [0, *accumulate(map(len, self.lines))]

    def _parse(self) -> ast.Module:
        cell = "" if self.cell is None else f"cell {self.cell}, "
        # IPython lets a cell start with an indented line.
        starts_indented = self.cell and re.match(r"(\s*\n)?[ \t]+[^\s#]", self.python)
        opener = "if 1:\n" if starts_indented else ""
        added_lines = opener.count("\n")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Python's remarks on the user's escape sequences
                tree = ast.parse(opener + self.python)
        except SyntaxError as error:
            line = f"line {error.lineno - added_lines}: " if error.lineno else ""
            raise SourceError(f"does not parse: {cell}{line}{error.msg}") from None
        except ValueError as error:
            raise SourceError(f"does not parse: {cell}{error}") from None
        except (RecursionError, MemoryError):
            raise SourceError(f"{cell}nested too deeply for Python's parser") from None
        if opener and isinstance(wrapper := tree.body[0], ast.If):
            ast.increment_lineno(tree, -added_lines)
            tree.body[:1] = wrapper.body
        return tree

    def start(self, node: Located) -> int:
        return self._line_starts[node.lineno - 1] + node.col_offset

    def end(self, node: Located) -> int:
        return self._line_starts[last_line(node) - 1] + (node.end_col_offset or 0)

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def source_of(self, node: Located) -> str:
        return self.data[self.start(node) : self.end(node)].decode(errors="replace")

    def column(self, node: Located) -> int:
        """Counted in characters from 1, as editors do."""
        if self.text.isascii():
            return node.col_offset + 1
        return len(self.lines[node.lineno - 1][: node.col_offset].decode(errors="replace")) + 1

    def newline(self, line: int) -> str:
        """The line end in use at `line`, which may itself be the last and have none."""
        for text in (self.lines[line - 1], self.lines[0]):
            if ending := text[len(text.rstrip(b"\r\n")) :]:
                return ending.decode()
        return "\n"

    def indent(self, statement: ast.stmt) -> str | None:
        """The statement's indentation, or None if it shares a line with other code."""
        before = self.lines[statement.lineno - 1][: statement.col_offset]
        line_above = self.lines[statement.lineno - 2] if statement.lineno > 1 else b""
        continues_line_above = line_above.rstrip().endswith(b"\\")
        code_follows = self.trailer(statement)[:1] not in (b"", b"#")
        if before.strip() or continues_line_above or code_follows:
            return None
        return before.decode()

    def trailer(self, node: Located) -> bytes:
        """What follows the node on its last line."""
        return self.lines[last_line(node) - 1][node.end_col_offset :].strip()

    def replace(self, node: Located, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text)

    def apply(self, edits: Iterable[Edit]) -> str:
        pieces, position = [], 0
        for edit in sorted(set(edits)):
            if edit.start < position:
                raise SourceError("two rewrites overlap; this is a bug in jax-compat")
            pieces += [self.data[position : edit.start], edit.text.encode()]
            position = edit.end
        return b"".join([*pieces, self.data[position:]]).decode()


def _shift_columns(tree: ast.Module, margins: tuple[int, ...]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, Located):
            node.col_offset += margins[node.lineno - 1]
            node.end_col_offset = (node.end_col_offset or 0) + margins[last_line(node) - 1]


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno


def split_lines(text: str) -> list[str]:
    """Split where Python does. `str.splitlines` also splits at form feeds and the like."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
