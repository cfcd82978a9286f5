"""Every patch, and the choice of those that a program gets. Imports no JAX."""

import difflib
import functools
import importlib.util
import platform
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .._catalog import CHANGES, REMOVALS, Change, Removal
from .patch import Patch
from .patches import OWN_PATCHES

#: Old repositories mix releases, and their users seldom know which. So any `--as` before these
#: gets every old keyword or method, and every old form of argument.
_ALL_KEYWORDS_BEFORE, _ALL_FORMS_BEFORE = "0.5.0", "0.4.1"
_NOT_IMPORTED = "old code uses this module without importing it"
#: The removed attributes for which something that exists has to change.
_ALTERED_FOR = {
    "jax.Array.__float__": "jax.Array.__float__",
    "jax.Array.__int__": "jax.Array.__int__",
    "jax.Device.__call__": "jax.Array.device",
    "jax.sharding.PartitionSpec.__eq__": "jax.sharding.PartitionSpec.__eq__",
}


def _from_removal(entry: Removal) -> Patch:
    library = "python" if entry.library_title == "Python" else entry.library
    gone = f"{library}>={entry.removed}" if entry.removed else ""
    fields: dict = {"targets": entry.path, "callers": "outside JAX", "modules": entry.owner}
    match entry.kind:
        case "name" | "module":
            fields.update(replacement="removed_names:serve", alters=entry.replaces)
            # The others serve some names only with a warning, long before they remove them.
            fields["installed"] = gone if library in ("python", "numpy") else ""
            if entry.kind == "module":
                fields["modules"] = f"{entry.owner or 'builtins'} {entry.path}"
        case "option":
            fields.update(replacement="options:serve", modules="jax", alters=False)
            fields["callers"] = "everyone"
        case "attribute":
            fields.update(replacement="attributes:restore", modules="jax", alters=False)
            fields["callers"] = "outside JAX" if entry.name == "__eq__" else "everyone"
            if target := _ALTERED_FOR.get(entry.path):
                fields.update(targets=target, alters=True, installed=gone)
                fields["written_for"] = _written_for(entry)
        case "keyword" | "argument":
            fields.update(replacement="old_calls:accept", written_for=_written_for(entry))
            fields["installed"] = "" if entry.replaces else gone
    new = entry.native or entry.stand_in
    advice = entry.advice or (f"use {new}" if new else "")
    return Patch(entry.old, reason=_reason_for(entry), advice=advice, entry=entry, **fields)


def _written_for(entry: Removal) -> str:
    floor = _ALL_FORMS_BEFORE if entry.kind == "argument" else _ALL_KEYWORDS_BEFORE
    until = max(floor, entry.accepted_until or entry.removed or floor, key=Version)
    return f"<{entry.restored_below or until}"


def _reason_for(entry: Removal) -> str:
    if not entry.removed:
        return _NOT_IMPORTED if entry.kind == "module" else "it has another meaning now"
    reason = f"removed in {entry.library_title} {entry.removed}"
    if entry.replaces:
        reason += ", and its last releases had another meaning"
    return reason if entry.restored else f"{reason}; using it raises an error that explains"


def _from_change(change: Change) -> Patch:
    assert change.restorer
    return Patch(
        change.name,
        targets=change.targets or " ".join(change.functions),
        replacement=change.restorer,
        reason=f"before JAX {change.changed}, {change.old}; now {change.new}",
        advice=change.advice,
        written_for=f">={change.since}," * bool(change.since) + f"<{change.changed}",
        installed=f"jax>={change.changed}",
        callers=change.callers,
        modules=change.module,
    )


def _needs_patch(entry: Removal) -> bool:
    """Not so the keywords of a function that is replaced as a whole, nor a second spelling."""
    is_replaced = entry.path in _REPLACED and entry.kind != "name"
    return not is_replaced and entry.owner != "jax.config.config"


_REPLACED = {entry.path for entry in REMOVALS if entry.kind == "name" and entry.replaces}
BEHAVIOURS = {change.name: _from_change(change) for change in CHANGES if change.restorer}
#: In the order in which they are applied. A later one on the same function sees the call first.
PATCHES: dict[str, Patch] = {
    **{patch.id: patch for patch in OWN_PATCHES},
    **{entry.old: _from_removal(entry) for entry in REMOVALS if _needs_patch(entry)},
    **BEHAVIOURS,
}


def turned_off_by(ids: Iterable[str]) -> frozenset[str]:
    """These patches, and those with the same effect. An unknown id raises ValueError."""
    effects = set()
    for name in ids:
        if name not in PATCHES:
            near = difflib.get_close_matches(str(name), PATCHES)
            hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise ValueError(
                f"there is no patch {name!r}.{hint} `jax-compat run --list-patches` lists them."
            )
        effects.add(PATCHES[name].effect)
    return frozenset(name for name, patch in PATCHES.items() if patch.effect in effects)


@dataclass(frozen=True)
class PatchSelection:
    """Which patches a program gets."""

    version: Version
    without: frozenset[str] = frozenset()
    #: The values of `Patch.only_with` that hold.
    launched_with: tuple[str, ...] = ()
    #: The ids of patches to apply even if the installed JAX does not need them yet.
    on_any_jax: frozenset[str] = frozenset()

    def includes(self, patch: Patch) -> bool:
        if patch.id in self.without or patch.only_with not in ("", *self.launched_with):
            return False
        if not _is_within(str(self.version), patch.written_for):
            return False
        library, bounds = re.split(r"(?=[<>])|$", patch.installed, maxsplit=1)
        release = library and _installed_release(library)
        return not release or _is_within(release, bounds) or patch.id in self.on_any_jax

    def listed(self) -> list[Patch]:
        """Those that are applied if the program imports every installed library."""
        is_installed = functools.cache(importlib.util.find_spec)
        present = (p for p in PATCHES.values() if is_installed(re.split("[. ]", p.modules)[0]))
        return list(filter(self.includes, present))


@functools.cache
def _is_within(release: str, bounds: str) -> bool:
    return SpecifierSet(bounds).contains(release, prereleases=True)


def _installed_release(library: str) -> str | None:
    """None if the library does not say, and it is then taken to need the patch."""
    if library == "python":
        return platform.python_version().rstrip("+")
    if library in sys.modules:
        return getattr(sys.modules[library], "__version__", None)
    return _release_on_disk(library)


@functools.cache
def _release_on_disk(library: str) -> str | None:
    from importlib import metadata  # which is slow to import

    return next((found.version for found in metadata.distributions(name=library)), None)
