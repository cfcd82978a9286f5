"""What shows the age of code that `fix` has been over, and whose removed names are gone."""

import ast
import re
from collections import defaultdict

from packaging.version import Version

from ...._catalog import REMOVALS, Removal
from ...._catalog.changes.shard_map import OLD_SHARD_MAP
from ..context import Context
from ..releases import Releases
from ..text import Edit, SourceBlock

_RELEASE = r"\d+\.\d+\.\d+"
_NOTE = re.compile(rf"^# jax-compat: written for JAX (?:>=({_RELEASE}),)?<({_RELEASE})\b", re.M)
_REPLACED_BY: dict[str, list[Removal]] = defaultdict(list)
for _removal in (*REMOVALS, OLD_SHARD_MAP):
    if _removal.stand_in and _removal.library == "jax":
        _REPLACED_BY[_removal.stand_in].append(_removal)


def check(context: Context, blocks: list[SourceBlock]) -> set[Removal]:
    """Entries that the file once relied on: by its uses of `compat`, and by the note of `fix`."""
    names = context.names
    paths = {found.path for found in names.imports}
    paths.update(path for node in names.all(ast.Attribute) for path in names.paths(node))
    signs = {_least_telling(_REPLACED_BY[path]) for path in paths & _REPLACED_BY.keys()}
    for block in blocks:
        notes = _NOTE.findall(block.text)
        signs.update(Removal("jax", added=first or None, removed=end) for first, end in notes)
    return signs


def _least_telling(removals: list[Removal]) -> Removal:
    """One function may replace several, and nothing shows any more which it was."""
    if OLD_SHARD_MAP in removals:
        return OLD_SHARD_MAP
    added = min((removal.added or "0" for removal in removals), key=Version)
    ends = [removal.removed for removal in removals if removal.removed]
    end = max(ends, key=Version) if len(ends) == len(removals) else None
    return Removal("jax", added=None if added == "0" else added, removed=end)


def note(block: SourceBlock, releases: Releases) -> Edit:
    """It goes last, so that no line gets another number."""
    assert releases.last
    first = f">={releases.first}," if releases.first else ""
    end = f"{releases.last.major}.{releases.last.minor}.{releases.last.micro + 1}"
    newline = block.newline(len(block.lines))
    start = "" if block.text.endswith(("\n", "\r")) else newline
    text = f"{start}# jax-compat: written for JAX {first}<{end}, which `scan` warns about{newline}"
    return Edit(len(block.data), len(block.data), text)
