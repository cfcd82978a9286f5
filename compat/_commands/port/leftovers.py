"""What became of each patch that the run relied on, and what is left to edit by hand."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..._catalog import REMOVALS
from ..._runtime.registry import PATCHES
from ..scan_and_fix.analysis import analyse
from ..scan_and_fix.own_modules import OwnModules
from ..scan_and_fix.rules import Rule, Selection
from . import replacements
from .editing import Editor
from .facts import PatchUse
from .name_edits import early_import
from .sources import Source, shown

_ADVICE = {each.stand_in: each.advice for each in REMOVALS if each.stand_in and each.advice} | {
    "compat.pdot": "write `lax.psum(lax.dot_general(...), name)`, and divide a gradient that the "
    "body takes through it by `lax.psum(1, name)`",
    "compat.legacy.DeviceArray": "test for a `jax.Array` that is no `jax.core.Tracer`",
    "compat.ShardedDeviceArray": "test `isinstance(x, jax.Array) and len(x.devices()) > 1`",
}
_PATCH_ADVICE = {
    **dict.fromkeys(
        replacements.OF_RESULTS,
        "the values stay, but a result cannot meet an array on other devices: if that fails "
        "later, pass both through `jax.device_get`",
    ),
    "take-clips": "pass `mode='clip'`, and add the size to a negative index first",
    "shard-map-fallback": "delete the attempt at `jax.shard_map`, which gives other gradients",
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
    """The uses in the program's own files that the edits replace, and all that is left."""
    by_path = {source.path: source for source in sources}
    edited, left = set[Item](), {*_still_old(sources, editor, is_written)}
    listed = {item.place for item in left}
    unedited = [use for use in editor.in_text if use not in editor.done]
    for use in (use for use in [*uses, *unedited] if use.file in by_path):
        source, patch = by_path[use.file], PATCHES[use.patch]
        index, line = source.place_of(use.line)
        advice = _PATCH_ADVICE.get(use.patch) or patch.advice or patch.reason
        item = replace(item_at(source, index, line, advice, is_written, False), patch=use.patch)
        is_by_name = bool(patch.entry) or use.patch in replacements.BY_NAME
        if patch.only_with or use.patch == replacements.OF_MESHES:
            continue
        if is_by_name and item.place in listed:
            continue
        is_replaced = is_by_name and _is_renamed(source, index, line, editor.module)
        is_done = is_replaced or use in editor.done or use.patch in replacements.STREAMS
        (edited if is_done else left).add(item)
    order = lambda item: (item.file, item.cell or 0, item.line, item.patch or "", item.advice)
    return sorted(edited, key=order), sorted(left, key=order)


def early_imports(sources: list[Source], module: Path, is_written: bool) -> Iterator[Item]:
    """Of files that did not run, so that no check has shown whether they find the module."""
    for source in sources:
        is_unsure = not source.has_run and source.path.parent != module.parent.resolve()
        if is_unsure and (place := early_import(source.new_blocks, module.stem)):
            advice = f"this imports {shown(module)} before the path is changed; move it below that"
            yield item_at(source, *place, advice, is_written, True)


def _is_renamed(source: Source, index: int, line: int, module: str) -> bool:
    """Whether the line was edited, or has a name that is now imported from the helpers."""
    words = re.findall(r"\w+", source.old_blocks[index].lines[line - 1].decode())
    helpers = (each.name for each in source.new_imports if each.path.startswith(f"{module}."))
    return source.is_edited(index, line) or not {*helpers}.isdisjoint(words)


def _still_old(sources: list[Source], editor: Editor, is_written: bool) -> Iterator[Item]:
    """The removed names that have no replacement, and the uses of jax-compat."""
    rules = Selection(("JC1", "JC5"), written_for=editor.selection.version)
    own = OwnModules(source.path for source in sources)
    for source in sources:
        findings = analyse(source.path, source.new, rules, rewrite=False, own=own)[0].findings
        has_uses = any((each.name or "").startswith("compat.") for each in findings)
        for finding in findings:
            advice, at = finding.message, finding.location
            index = [block.cell for block in source.new_blocks].index(at.cell)
            if finding.rule is Rule.REMAINING and finding.name in _ADVICE:
                advice = f"{finding.name} needs jax-compat; {_ADVICE[finding.name]}"
            is_dealt_with = b".with_list_state(" in source.new_blocks[index].lines[at.line - 1]
            if not (is_dealt_with or (finding.name == "compat" and has_uses)):
                yield item_at(source, index, at.line, advice, is_written, True)
