"""A unified diff, made from the edits themselves: searching for them would be quadratic."""

import difflib
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from .text import Edit, SourceBlock, split_lines


class _KnownChanges(difflib.SequenceMatcher[str]):
    """Lends difflib's grouping into hunks to changes that are already known."""

    def __init__(self, opcodes: list[Any]) -> None:
        super().__init__()
        self.opcodes = opcodes


def unified_diff(label: str, block: SourceBlock, edits: list[Edit]) -> str:
    old, new = split_lines(block.text), split_lines(block.apply(edits))
    lines = [f"--- {label}\n", f"+++ {label}\n"]
    for hunk in _KnownChanges(list(_opcodes(block, edits, old, new))).get_grouped_opcodes():
        _, old_from, _, new_from, _ = hunk[0]
        _, _, old_to, _, new_to = hunk[-1]
        lines.append(f"@@ -{_range(old_from, old_to)} +{_range(new_from, new_to)} @@\n")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                lines += [" " + line for line in old[old_start:old_end]]
            else:
                lines += ["-" + line for line in old[old_start:old_end]]
                lines += ["+" + line for line in new[new_start:new_end]]
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith(("\n", "\r")) else line + unended for line in lines)


def _range(start: int, end: int) -> str:
    # Lines count from 1, and an empty range names the line before it.
    first = start + 1 if end > start else start
    return f"{first},{end - start}"


def _opcodes(
    block: SourceBlock, edits: list[Edit], old: list[str], new: list[str]
) -> Iterator[Any]:
    old_at = new_at = 0
    for start, end, growth in _touched_lines(block, edits):
        new_start = new_at + start - old_at
        if start > old_at:
            yield "equal", old_at, start, new_at, new_start
        old_at, new_at = end, new_start + end - start + growth
        yield "replace", start, old_at, new_start, new_at
    if old_at < len(old):
        yield "equal", old_at, len(old), new_at, len(new)


def _touched_lines(block: SourceBlock, edits: list[Edit]) -> list[tuple[int, int, int]]:
    """Runs of changed lines, each with the number of lines that it gains."""
    starts = [block.line_start(line + 1) for line in range(len(block.lines))]
    runs: list[tuple[int, int, int]] = []
    for edit in sorted(set(edits)):
        removed = block.data[edit.start : edit.end].decode()
        growth = len(split_lines(edit.text + ".")) - len(split_lines(removed + "."))
        start = bisect_right(starts, edit.start) - 1
        end = bisect_right(starts, max(edit.start, edit.end - 1))
        if not removed and edit.text.endswith(("\n", "\r")):  # whole lines, between two others
            start = end = start if edit.start < len(block.data) else end
        if runs and start <= runs[-1][1]:
            start, earlier_end, earlier_growth = runs.pop()
            end, growth = max(end, earlier_end), growth + earlier_growth
        runs.append((start, end, growth))
    return runs
