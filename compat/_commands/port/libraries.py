"""The installed libraries that relied on the runner, and what upgrading them will meet."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..._catalog.upgrades import LIBRARY_CHANGES, lowest_release
from ..._runtime.registry import BEHAVIOURS, PATCHES
from . import replacements
from .facts import PatchUse
from .leftovers import Item, item_at
from .sources import Source


@dataclass
class Library:
    name: str
    version: str | None
    #: Whether it used something that is gone. If not, only a behaviour that has changed.
    needs_runner: bool
    #: The lowest release that does not, on the installed JAX. None if that is not known.
    lowest: str | None
    patches: list[str]
    #: The program's lines that may meet a change between the two releases.
    changes: list[Item]


def libraries_of(
    uses: Iterable[PatchUse], sources: list[Source], is_written: bool
) -> list[Library]:
    """`uses` are those outside the program's own files."""
    patches = defaultdict[str, set[str]](set)
    for use in uses:
        if use.patch not in (*replacements.STREAMS, *replacements.OF_MAPS):
            patches[use.package].add(use.patch)
    distributions = metadata.packages_distributions() if patches else {}
    found = []
    for package, used in sorted(patches.items()):
        name = canonicalize_name(distributions.get(package, [package])[0])
        version = metadata.version(name) if package in distributions else None
        lowest = lowest_release(name, Version(metadata.version("jax")))
        is_too_old = bool(version and lowest and Version(version) < lowest)
        changes = [
            item_at(source, index, number, change.advice, is_written, is_new_line=False)
            for change in LIBRARY_CHANGES
            if is_too_old and change.distribution == name
            if Version(version or "0") < Version(change.release) <= (lowest or Version("0"))
            for source in sources
            for index, block in enumerate(source.old_blocks)
            for number, line in enumerate(block.python.split("\n"), 1)
            if re.search(change.sign, line.partition("#")[0])
        ]
        needs_runner = is_too_old or any(map(_is_missing_today, used))
        found.append(
            Library(
                name,
                version,
                needs_runner,
                str(lowest) if is_too_old else None,
                sorted(used),
                changes,
            )
        )
    return found


def _is_missing_today(patch: str) -> bool:
    """Whether code that used this patch fails without it."""
    entry = PATCHES[patch].entry
    if entry is None:
        return patch not in BEHAVIOURS and bool(PATCHES[patch].installed)
    if entry.library != "jax":
        return bool(entry.removed) and not entry.restored_below
    return bool(entry.removed) and Version(entry.removed or "0") <= Version(metadata.version("jax"))
