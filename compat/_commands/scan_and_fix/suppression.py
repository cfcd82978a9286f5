"""Comments that silence findings: `# jax-compat: ignore[JC102]` and `ignore-file`."""

import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable

from .rules import Rule
from .text import SourceBlock

_DIRECTIVE = re.compile(r"jax-compat:\s*ignore(-file)?\b(?:\s*\[([^\]]*)\])?")


class Suppressions:
    def __init__(self, blocks: Iterable[SourceBlock]) -> None:
        self._in_file: list[str] = []
        self._on_line: dict[tuple[SourceBlock, int], list[str]] = defaultdict(list)
        for block in blocks:
            if _DIRECTIVE.search(block.python):
                self._read_comments(block)

    def _read_comments(self, block: SourceBlock) -> None:
        for token in tokenize.generate_tokens(io.StringIO(block.python).readline):
            if token.type == tokenize.COMMENT and (directive := _DIRECTIVE.search(token.string)):
                whole_file, codes = directive.groups()
                prefixes = self._in_file if whole_file else self._on_line[block, token.start[0]]
                prefixes += [""] if codes is None else re.findall(r"\w+", codes.upper())

    def cover(self, rule: Rule, block: SourceBlock, lines: Iterable[int]) -> bool:
        on_lines = (prefix for line in lines for prefix in self._on_line.get((block, line), ()))
        return rule.code.startswith((*self._in_file, *on_lines))
