"""Turns a notebook cell into plain Python, keeping every line in its place."""

import re

from .text import SourceBlock, SourceError, split_lines

_CELL_MAGIC = re.compile(r"(?:\s|#[^\n]*\n)*%%(\w+)")
_MAGICS_WITH_PYTHON_BODY = {"time", "timeit", "capture", "prun", "debug"}
_MEASURED_STATEMENT = re.compile(
    r"""(?P<indent> [ \t]* ) (?P<targets> [\w.,()\[\] \t]+ = [ \t]* )?
        (?P<magic>
            %time(?:it)? (?: [ ]+ -[nrp] [ ]* \d+ | [ ]+ -[oqtc]+ | [ ]+ --[\w-]+ )* [ ]+
          | %prun (?: [ ]+ -[lsTD] [ ]* \S+ | [ ]+ -[rq]+ )* [ ]+
        )
        (?P<statement> .* )""",
    re.S | re.X,
)
#: What IPython strips from pasted code: Python's prompts, and its own.
_FIRST_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:)(?: |$)", re.M)
_PROMPT = re.compile(r"[ \t]*(?:>>>|\.\.\.|In \[\d+\]:|\.{3,}:)(?: |(?=[\r\n])|$)")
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


def read_cell(text: str, cell: int) -> SourceBlock:
    magic = _CELL_MAGIC.match(text)
    if magic and magic[1] not in _MAGICS_WITH_PYTHON_BODY:
        return SourceBlock(text, cell=cell, python="")

    lines, frozen = split_lines(text), set()
    margins = _strip_prompts(lines)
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
    if margins:  # an edit that adds a line would have to add a prompt
        frozen = set(range(1, len(lines) + 1))
    python = "".join(lines)
    return SourceBlock(
        text, cell=cell, python=python, frozen_lines=frozenset(frozen), margins=margins
    )


def shell_commands(text: str) -> str:
    """The lines of a cell that are not Python, without their `!` or `%`."""
    if re.match(r"\s*%%(bash|sh|shell)\b", text):
        return text
    lines = text.replace("\\\n", " ").splitlines()
    return "\n".join(line.lstrip(" \t!%") for line in lines if _IPYTHON_LINE.match(line))


def pinned_jax(text: str) -> str | None:
    """The release that a cell installs with pip."""
    pin = r"""\bpip[\d.]* .*install.*[\s"']jax(?:\[[^]]*\])?==(0\.\d+\.\d+)"""
    match = re.search(pin, shell_commands(text))
    return match[1] if match else None


def _strip_prompts(lines: list[str]) -> tuple[int, ...]:
    """If the cell was pasted from a session, strip its prompts and give the width of each.

    A line with none is kept if it parses, as IPython would run it, and is otherwise output.
    """
    first = next((line for line in lines if line.strip() and line.lstrip()[0] not in "#%"), "")
    if not _FIRST_PROMPT.match(first):
        return ()
    prompts = [_PROMPT.match(line) for line in lines]
    lines[:] = [line[prompt.end() :] if prompt else line for line, prompt in zip(lines, prompts)]
    if not _parses("".join(_mask(line) if _IPYTHON_LINE.match(line) else line for line in lines)):
        lines[:] = [line if prompt else "\n" for line, prompt in zip(lines, prompts)]
    return tuple(prompt.end() if prompt else 0 for prompt in prompts)


def _parses(python: str) -> bool:
    try:
        SourceBlock(python)
    except SourceError:
        return False
    return True


def _mask(line: str) -> str:
    if found := _MEASURED_STATEMENT.match(line):
        gap = " " if found["targets"] else "0;"
        masked = (found["targets"] or "") + gap.ljust(len(found["magic"])) + found["statement"]
        if _parses(masked):
            return found["indent"] + masked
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
