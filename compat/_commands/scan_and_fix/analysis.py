"""Everything that there is to know about one file: its findings, and what fixing it changes."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ..._catalog import Removal
from . import files
from .checks import (
    age,
    attributes,
    calls,
    indirect,
    names,
    options,
    remaining,
    shard_maps,
    silent,
    submodules,
)
from .context import Context
from .diffs import unified_diff
from .findings import Finding
from .magics import pinned_jax
from .own_modules import OwnModules
from .releases import Releases
from .rules import Selection
from .text import SourceError


@dataclass
class FileAnalysis:
    path: Path
    findings: list[Finding]
    removals: set[Removal]
    suspicions: silent.Suspicions
    needs_compat: bool
    faults: list[str]
    written_for: Version | None
    #: Like `removals`, but for the names that an earlier `fix` has replaced.
    signs_of_age: set[Removal]
    #: Empty if nothing changes, or if no rewrite was asked for.
    diff: str = ""
    #: The release of JAX that a notebook installs.
    pinned: Version | None = None


def analyse(
    path: Path,
    raw: bytes,
    selection: Selection,
    *,
    rewrite: bool,
    own: OwnModules | None = None,
    noting: Releases | None = None,
    keep_layout: bool = True,
) -> tuple[FileAnalysis, bytes]:
    """Give the analysis, and the file's content after the rewrite.

    `noting` are the releases that the code was written for, if the rewrite is to say so.
    """
    document = _parse_whole(path, raw) if rewrite else files.parse(path, raw)
    context = Context(document.blocks, selection, own or OwnModules())
    # `names` goes first: the others look at what it has rewritten.
    for module in (names, calls, options, attributes, indirect, submodules, shard_maps):
        module.check(context)
    remaining.check(context)
    suspicions = silent.check(context)
    analysis = FileAnalysis(
        path,
        context.findings,
        context.removals,
        suspicions,
        context.needs_compat,
        document.faults,
        selection.written_for,
        age.check(context, document.blocks),
    )
    if pins := [pin for block in document.blocks if block.cell and (pin := pinned_jax(block.text))]:
        analysis.pinned = Version(pins[-1])
    edits = context.all_edits(keep_layout) if rewrite else {}
    if noting:
        last = next(block for block in reversed(document.blocks) if block.python.strip())
        edits[last].append(age.note(last, noting))
    if not edits:
        return analysis, raw

    fixed = document.render([block.apply(edits.get(block, [])) for block in document.blocks])
    try:
        _parse_whole(path, fixed)
    except SourceError as error:
        raise SourceError(f"the rewritten file {error}; this is a bug in jax-compat") from None
    analysis.diff = "".join(
        unified_diff(f"{path}:cell {block.cell}" if block.cell else str(path), block, edits[block])
        for block in document.blocks
        if block in edits
    )
    return analysis, fixed


def _parse_whole(path: Path, raw: bytes) -> files.Document:
    document = files.parse(path, raw)
    if document.faults:
        raise SourceError(document.faults[0])
    return document
