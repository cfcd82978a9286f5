"""Notebooks. Only the JSON strings of a changed cell's source are written anew."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .magics import read_cell
from .text import Edit, SourceBlock, SourceError, split_lines

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")


class Notebook:
    def __init__(self, raw: bytes) -> None:
        self._json = raw.decode()
        try:
            notebook = json.loads(self._json.removeprefix("\N{BYTE ORDER MARK}"))
            cells = notebook["cells"] if _is_python(notebook.get("metadata", {})) else []
            sources = {
                number: "".join(cell["source"])
                for number, cell in enumerate(cells, start=1)
                if cell["cell_type"] == "code"
            }
        except (json.JSONDecodeError, RecursionError) as error:
            raise SourceError(f"is not valid JSON: {error}") from None
        except (AttributeError, KeyError, TypeError):
            raise SourceError("is not a notebook of format 4: no well-formed cells") from None
        self.blocks: list[SourceBlock] = []
        #: Why cells were left out. The others can be scanned, but not safely rewritten.
        self.faults: list[str] = []
        for number, source in sources.items():
            try:
                self.blocks.append(read_cell(source, number))
            except SourceError as error:
                self.faults.append(str(error))

    def render(self, texts: Sequence[str]) -> bytes:
        changed = {b.cell: text for b, text in zip(self.blocks, texts) if text != b.text}
        pieces, position = [], 0
        cells = self._member(self._json.index("{"), "cells")
        for number, (_, start, _) in enumerate(self._values(cells), start=1):
            if number in changed:
                edit = self._rewrite_source(self._member(start, "source"), changed[number])
                pieces += [self._json[position : edit.start], edit.text]
                position = edit.end
        return "".join([*pieces, self._json[position:]]).encode()

    def _rewrite_source(self, start: int, text: str) -> Edit:
        source, end = _DECODER.raw_decode(self._json, start)
        escaped = self._json[start:end].isascii()
        if isinstance(source, str):
            return Edit(start, end, json.dumps(text, ensure_ascii=escaped))

        old = list(self._values(start))
        spelled = {line: self._json[first:last] for line, first, last in old}
        new = [
            spelled.get(line) or json.dumps(line, ensure_ascii=escaped)
            for line in split_lines(text)
        ]
        _, starts, ends = zip(*old)
        if len(old) > 1:
            separator = self._json[ends[0] : starts[1]]
        else:  # indent further lines like the only one
            separator = "," + self._json[start + 1 : starts[0]]
        return Edit(starts[0], ends[-1], separator.join(new))

    def _values(self, opening: int) -> Iterator[tuple[Any, int, int]]:
        """Each item of the array at `opening`, or key and value of the object, with its span."""
        end = opening + 1
        while self._json[start := self._skip_punctuation(end)] not in "]}":
            value, end = _DECODER.raw_decode(self._json, start)
            yield value, start, end

    def _skip_punctuation(self, position: int) -> int:
        match = _PUNCTUATION.match(self._json, position)
        return match.end() if match else position

    def _member(self, opening: int, name: str) -> int:
        values = self._values(opening)
        return {key: start for (key, _, _), (_, start, _) in zip(values, values)}[name]


def _is_python(metadata: dict[str, Any]) -> bool:
    declared = metadata.get("language_info", {}).get("name")
    language = declared or metadata.get("kernelspec", {}).get("language", "python")
    return "python" in language.lower()
