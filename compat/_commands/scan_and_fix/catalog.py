"""Look-ups in the table of moves, by dotted path."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from ..._catalog import REMOVALS, Removal, removals_of
from ..._catalog.changes.shard_map import OLD_SHARD_MAP
from .rules import Rule

LIBRARIES = frozenset(removal.library for removal in REMOVALS if removal.removed)
OPTIONS = {removal.old: removal for removal in removals_of("option")}
ATTRIBUTES = {removal.old: removal for removal in removals_of("attribute")}

#: Gone as a module to import, but still there as an attribute.
CONFIG = "jax.config"
#: Still fine as an annotation; only deriving a class from it fails.
BASE_CLASS_ONLY = "optax.OptState"
PJIT = "jax.experimental.pjit.pjit"

_NAMED = [*removals_of("module", "name"), OLD_SHARD_MAP]
_NAMES = {removal.old: removal for removal in _NAMED if removal.removed or removal.replaces}
ONCE_IMPLIED_MODULES = [m.old for m in _NAMED if m.kind == "module" and m.old not in _NAMES]
_DEEPEST = max(path.count(".") for path in _NAMES) + 1
_MODULE_BEHIND = {
    m.stand_in: m.old for m in reversed(REMOVALS) if m.kind == "module" and m.stand_in
}
_CALL_FORMS: dict[str, list[Removal]] = defaultdict(list)
for _removal in removals_of("keyword", "argument"):
    _CALL_FORMS[_removal.path].append(_removal)


@dataclass(frozen=True)
class Match:
    """The row that applies to a path."""

    removal: Removal
    #: The part of the path that the row accounts for, and what is left after it.
    old: str
    rest: tuple[str, ...] = ()

    @property
    def depth(self) -> int:
        return self.old.count(".") + 1

    @property
    def lacks_stand_in(self) -> bool:
        """A name that the stand-in of its module is not known to have."""
        in_stand_in = (
            self.removal.kind == "module" and self.removal.stand_in and not self.removal.native
        )
        return bool(in_stand_in and self.rest and not self.rest[0].startswith("__"))

    @property
    def replacement(self) -> str | None:
        return None if self.lacks_stand_in else self.removal.native or self.removal.stand_in

    @property
    def new_path(self) -> str | None:
        """The replacement of the whole path."""
        return self.replacement and ".".join([self.replacement, *self.rest])

    @property
    def rule(self) -> Rule:
        return (
            Rule.MODULE if self.removal.kind == "module" and not self.lacks_stand_in else Rule.NAME
        )


def has_row(path: str) -> bool:
    match = find(path)
    return (match is not None and not match.rest) or path in _CALL_FORMS


def find_module(path: str) -> Match | None:
    """As `find`, for a path that has to be importable."""
    return Match(_NAMES[path], path) if path == CONFIG else find(path)


@lru_cache(maxsize=4096)
def find(path: str) -> Match | None:
    """The row for the longest prefix of `path`, seen through renamed modules."""
    parts = path.split(".")
    for depth in range(min(len(parts), _DEEPEST), 0, -1):
        old, rest = ".".join(parts[:depth]), tuple(parts[depth:])
        if old not in _NAMES or old == CONFIG:
            continue
        removal = _NAMES[old]
        home = removal.native or _MODULE_BEHIND.get(removal.stand_in or "", old)
        if rest and home != old and (deeper := find(".".join([home, *rest]))):
            consumed = len(rest) - len(deeper.rest)
            if consumed >= 0:
                return Match(deeper.removal, ".".join(parts[: depth + consumed]), deeper.rest)
        return Match(removal, old, rest)
    return None


def holds(stand_in: str, replacement: str) -> bool:
    """Whether the stand-in of a module has, under its old name, what replaces one of its names."""
    return stand_in.startswith("compat.") and replacement.rpartition(".")[0] in (stand_in, "compat")


def is_gone(path: str) -> bool:
    match = find(path)
    return match is not None and match.removal.removed is not None


def call_forms(path: str) -> list[Removal]:
    """The removed keywords and forms of argument of the function at `path`."""
    match = find(path)
    if match and match.removal.native:
        path = ".".join([match.removal.native, *match.rest])
    return _CALL_FORMS.get(path, [])
