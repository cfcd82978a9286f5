"""Turns a notebook cell into plain Python, keeping every line and column in its place."""

import re

from .text import Block, SourceError, split_lines

_CELL_MAGIC = re.compile(r"(?:\s|#[^\n]*\n)*%%(\w+)")
_MAGICS_WITH_PYTHON_BODY = {"time", "timeit", "capture", "prun", "debug"}
_TIMED_STATEMENT = re.compile(r"([ \t]*)(%time(?:it)?(?: +-[nrp] *\d+| +-[oqtc])* +)(.*)", re.S)
_IPYTHON_LINE = re.compile(
    r"""[ \t]*(?:
        [!%?]
      | [\w.,()\[\] \t]+ = [ \t]* [!%]
      | [\w.*]+ \?{1,2} \s*$
      | (?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv|env|run|load_ext|matplotlib|time|timeit) [ \t]+
        (?! [-/]+= | (?:if|in|is|and|or|not)\b ) [\w~$"'/.-]
    )""",
    re.X,
)
_TOKEN = re.compile(r"""\\.|'''|\"\"\"|['"#()\[\]{}]""", re.S)


def read_cell(text: str, cell: int) -> Block:
    magic = _CELL_MAGIC.match(text)
    if magic and magic[1] not in _MAGICS_WITH_PYTHON_BODY:
        return Block(text, cell=cell, python="")

    lines, frozen = split_lines(text), set()
    state, in_magic = _LineState(), False
    for index, line in enumerate(lines):
        if in_magic:
            lines[index] = "\n"
        elif state.between_statements and _IPYTHON_LINE.match(line):
            lines[index] = _mask(line)
        else:
            state.read(line)
            continue
        frozen.add(index + 1)
        in_magic = line.rstrip().endswith("\\")
    return Block(text, cell=cell, python="".join(lines), frozen_lines=frozenset(frozen))


def _mask(line: str) -> str:
    if timed := _TIMED_STATEMENT.match(line):
        indent, magic, statement = timed.groups()
        masked = "0;".ljust(len(magic)) + statement
        try:
            Block(masked)
        except SourceError:
            pass
        else:
            return indent + masked
    return line[: len(line) - len(line.lstrip())] + "0\n"


class _LineState:
    """Whether the next line goes on with a string or bracket, where `%` is no magic."""

    def __init__(self) -> None:
        self._quote = ""
        self._depth = 0
        self._continued = False

    @property
    def between_statements(self) -> bool:
        return not (self._quote or self._depth or self._continued)

    def read(self, line: str) -> None:
        self._continued = line.rstrip("\r\n").endswith("\\")
        for token in _TOKEN.findall(line):
            if self._quote:
                if token.startswith(self._quote):
                    self._quote = ""
            elif token == "#":
                self._continued = False
                return
            elif token[0] in "'\"":
                self._quote = token
            elif token in "([{":
                self._depth += 1
            elif token in ")]}":
                self._depth -= 1
