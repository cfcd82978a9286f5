"""What became of each patch that the run relied on, and what is left to edit by hand."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..._catalog import REMOVALS, Change, Sign
from ..._runtime.patch import Patch
from ..._runtime.registry import PATCHES
from ..scan_and_fix.analysis import analyse
from ..scan_and_fix.checks import changes
from ..scan_and_fix.own_modules import OwnModules
from ..scan_and_fix.rules import Rule, Selection
from ..scan_and_fix.scopes import Names
from . import replacements
from .editing import Editor, paths_used
from .facts import PatchUse
from .import_edits import early_import
from .name_edits import contexts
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
    "pmap-rebuilt": "call the `pmap` of the module of helpers",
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

    def order(self) -> tuple:
        return self.file, self.cell or 0, self.line, self.patch or "", self.advice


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
    gone = _replaced_everywhere(sources, editor.module)
    for use in (use for use in [*uses, *unedited] if use.file in by_path):
        source, patch = by_path[use.file], PATCHES[use.patch]
        index, line = source.place_of(use.line)
        item = item_at(source, index, line, _advice(patch), is_written, False)
        item = replace(item, patch=use.patch)
        is_by_name = bool(patch.entry) or use.patch in replacements.BY_NAME
        if patch.only_with or use.patch == replacements.OF_MESHES:
            continue
        if is_by_name and item.place in listed:
            continue
        is_replaced = is_by_name and _is_renamed(source, index, line, editor.module)
        is_done = (
            is_replaced
            or use.patch in gone
            or use in editor.done
            or use.patch in replacements.STREAMS
        )
        (edited if is_done else left).add(item)
    return sorted(edited, key=Item.order), sorted(left, key=Item.order)


def changes_in_text(
    sources: list[Source], editor: Editor, known: set[Item], is_written: bool
) -> tuple[list[Item], list[Item]]:
    """Of the patches that are not `known` at their place: each sign that a line needs one, and
    for the others the first call of their function. Another run may pass it other values."""
    has_edit = {*replacements.BY_NAME, *replacements.BY_TEXT.values(), *replacements.STREAMS}
    places = {(item.place, item.patch) for item in known}

    def found(search: Callable[[Names], Iterator[tuple[Change, ast.expr]]]) -> Iterator[Item]:
        for source in sources:
            names = Names(source.old_blocks)
            for change, node in search(names):
                patch = PATCHES.get(change.name)
                if patch and patch.id not in has_edit and editor.selection.includes(patch):
                    index, advice = source.old_blocks.index(names.blocks[node]), _advice(patch)
                    item = item_at(source, index, node.lineno, advice, is_written, False)
                    yield replace(item, patch=patch.id)

    listed = {item for item in found(changes.signs) if (item.place, item.patch) not in places}
    named = {item.patch for item in (*known, *listed)}
    others: dict[str | None, Item] = {}
    for item in sorted(found(_calls_that_arguments_decide), key=Item.order):
        if item.patch not in named:
            others.setdefault(item.patch, item)
    return [*listed], [*others.values()]


def _calls_that_arguments_decide(names: Names) -> Iterator[tuple[Change, ast.expr]]:
    of_results = Sign.ATTRIBUTE, Sign.SPEC_AS_TUPLE, Sign.SPEC_AS_KEY, Sign.SPEC_ENTRIES
    return (pair for pair in changes.calls(names) if pair[0].sign not in of_results)


def meshes_left(sources: list[Source], editor: Editor, is_written: bool) -> Iterator[Item]:
    """What is entered under a name that does not tell, or by a call of `__enter__`."""
    advice = f"if this enters a mesh, the maps see it only in `with {editor.module}.use_mesh(...):`"
    for source in sources if editor.enters_meshes else ():
        names = Names(source.new_blocks)
        named = [value for value in contexts(names) if not isinstance(value, ast.Call)]
        for node in [*named, *(a for a in names.all(ast.Attribute) if a.attr == "__enter__")]:
            index = source.new_blocks.index(names.blocks[node])
            yield item_at(source, index, node.lineno, advice, is_written, True)


def _advice(patch: Patch) -> str:
    return _PATCH_ADVICE.get(patch.id) or patch.advice or patch.reason


def early_imports(sources: list[Source], module: Path, is_written: bool) -> Iterator[Item]:
    """Of files that did not run, so that no check has shown whether they find the module."""
    for source in sources:
        is_unsure = not source.has_run and source.path.parent != module.parent.resolve()
        if is_unsure and (place := early_import(source.new_blocks, module.stem)):
            advice = f"this imports {shown(module)} before the path is changed; move it below that"
            yield item_at(source, *place, advice, is_written, True)


def _replaced_everywhere(sources: list[Source], module: str) -> set[str]:
    """The patches of the functions that no file names any more. One file may get such a function
    from another, so a line that calls it need not have changed."""
    paths = {path for source in sources for path in paths_used(source)}
    return {
        patch
        for path, (patches, new) in replacements.LIVING_NAMES.items()
        for patch in patches.split()
        if module + new in paths and path not in paths
    }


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
