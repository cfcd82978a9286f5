"""What became of each patch that the run relied on, and what is left to edit by hand."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..._catalog import REMOVALS
from ..._runtime.registry import PATCHES
from ..scan_and_fix.analysis import analyse
from ..scan_and_fix.own_modules import OwnModules
from ..scan_and_fix.rules import Rule, Selection
from . import replacements
from .editing import Editor
from .facts import PatchUse
from .sources import Source, shown

_ADVICE = {each.stand_in: each.advice for each in REMOVALS if each.stand_in and each.advice} | {
    "compat.pdot": "write `lax.psum(lax.dot_general(...), name)`, and divide a gradient that the "
    "body takes through it by `lax.psum(1, name)`",
    "compat.ShardedDeviceArray": "test `isinstance(x, jax.Array) and len(x.devices()) > 1`",
}


@dataclass(frozen=True)
class Item:
    file: str
    #: Of a notebook; cells count from 1.
    cell: int | None
    line: int
    advice: str
    patch: str | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{f'cell {self.cell}:' if self.cell else ''}{self.line}"


def item_at(
    source: Source, index: int, line: int, advice: str, is_written: bool, is_new_line: bool
) -> Item:
    """Its line is that of the file as the user will find it."""
    if is_written != is_new_line:
        line = (source.new_line if is_written else source.old_line)(index, line)
    return Item(shown(source.path), source.old_blocks[index].cell, line, advice)


def sort_out(
    uses: Iterable[PatchUse], sources: list[Source], editor: Editor, is_written: bool
) -> tuple[list[Item], list[Item]]:
    """The uses in the program's own files that are edited, and all that is left."""
    by_path = {source.path: source for source in sources}
    edited, left = [], [*_still_old(sources, editor, is_written)]
    found = {item.place for item in left}
    for use in (use for use in uses if use.file in by_path):
        source, patch = by_path[use.file], PATCHES[use.patch]
        index, line = source.place_of(use.line)
        advice = patch.advice or f"{patch.reason}; see MIGRATION.md"
        if use.patch in replacements.OF_RESULTS:
            advice = f"{advice}, if this line fails"
        item = replace(item_at(source, index, line, advice, is_written, False), patch=use.patch)
        is_named = bool(patch.entry) and patch.entry.kind in ("name", "module")  # type: ignore[union-attr]
        is_replaced = is_named or "shard-map" in use.patch or use.patch.startswith("pmap-re")
        is_replaced &= use.patch not in replacements.OF_RESULTS
        is_renamed = source.is_edited(index, line) or _calls_helper(
            source, index, line, editor.module
        )
        if use in editor.done or use.patch in replacements.STREAMS:
            edited.append(item)
        elif (patch.entry or is_replaced or "mesh-axes" in use.patch) and is_renamed:
            if item.place not in found:
                edited.append(item)
        elif not (patch.entry and item.place in found) and not patch.only_with:
            left.append(item)
    in_order = lambda items: sorted(
        {*items}, key=lambda i: (i.file, i.cell or 0, i.line, i.patch or "")
    )
    return in_order(edited), in_order(left)


def _calls_helper(source: Source, index: int, line: int, module: str) -> bool:
    """Whether the line has a name whose import was edited."""
    imports = re.findall(
        rf"from {module} import \(?([^;\n]*)", "\n".join(b.python for b in source.new_blocks)
    )
    words = re.findall(r"\w+", source.old_blocks[index].lines[line - 1].decode())
    return bool({*re.findall(r"\w+", " ".join(imports))} & {*words} - {"as"})


def _still_old(sources: list[Source], editor: Editor, is_written: bool) -> Iterator[Item]:
    """The removed names that have no replacement, and the uses of jax-compat."""
    rules = Selection(("JC1", "JC5"), written_for=editor.selection.version)
    own = OwnModules(source.path for source in sources)
    for source in sources:
        cells = [block.cell for block in source.old_blocks]
        for finding in analyse(source.path, source.new, rules, rewrite=False, own=own)[0].findings:
            advice, at = finding.message, finding.location
            if finding.rule is Rule.REMAINING and finding.name in _ADVICE:
                advice = f"{finding.name} needs jax-compat; {_ADVICE[finding.name]}"
            if finding.name not in ("compat", "compat.legacy"):  # whose uses are listed
                yield item_at(source, cells.index(at.cell), at.line, advice, is_written, True)
