"""Look-ups in the table of moves, by dotted path."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from .._moves import MOVES, Move, moves_of
from .._moves.changes.shard_map import OLD_SHARD_MAP
from .rules import Rule

LIBRARIES = frozenset(move.library for move in MOVES if move.removed)
OPTIONS = {move.old: move for move in moves_of("option")}
ATTRIBUTES = {move.old: move for move in moves_of("attribute")}

#: Gone as a module to import, but still there as an attribute.
CONFIG = "jax.config"
#: Still fine as an annotation; only deriving a class from it fails.
BASE_CLASS_ONLY = "optax.OptState"
PJIT = "jax.experimental.pjit.pjit"

_NAMED = [*moves_of("module", "name"), OLD_SHARD_MAP]
_NAMES = {move.old: move for move in _NAMED if move.removed or move.replaces}
ONCE_IMPLIED_MODULES = [m.old for m in _NAMED if m.kind == "module" and m.old not in _NAMES]
_DEEPEST = max(path.count(".") for path in _NAMES) + 1
_MODULE_BEHIND = {m.stand_in: m.old for m in reversed(MOVES) if m.kind == "module" and m.stand_in}
_CALL_FORMS: dict[str, list[Move]] = defaultdict(list)
for _move in moves_of("keyword", "argument"):
    _CALL_FORMS[_move.path].append(_move)


@dataclass(frozen=True)
class Match:
    """The row that applies to a path."""

    move: Move
    #: The part of the path that the row accounts for, and what is left after it.
    old: str
    rest: tuple[str, ...] = ()

    @property
    def depth(self) -> int:
        return self.old.count(".") + 1

    @property
    def lacks_stand_in(self) -> bool:
        """A name that the stand-in of its module is not known to have."""
        in_stand_in = self.move.kind == "module" and self.move.stand_in and not self.move.native
        return bool(in_stand_in and self.rest and not self.rest[0].startswith("__"))

    @property
    def replacement(self) -> str | None:
        return None if self.lacks_stand_in else self.move.native or self.move.stand_in

    @property
    def new_path(self) -> str | None:
        """The replacement of the whole path."""
        return self.replacement and ".".join([self.replacement, *self.rest])

    @property
    def rule(self) -> Rule:
        return Rule.MODULE if self.move.kind == "module" and not self.lacks_stand_in else Rule.NAME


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
        move = _NAMES[old]
        home = move.native or _MODULE_BEHIND.get(move.stand_in or "", old)
        if rest and home != old and (deeper := find(".".join([home, *rest]))):
            consumed = len(rest) - len(deeper.rest)
            if consumed >= 0:
                return Match(deeper.move, ".".join(parts[: depth + consumed]), deeper.rest)
        return Match(move, old, rest)
    return None


def holds(stand_in: str, replacement: str) -> bool:
    """Whether the stand-in of a module has, under its old name, what replaces one of its names."""
    return stand_in.startswith("compat.") and replacement.rpartition(".")[0] in (stand_in, "compat")


def is_gone(path: str) -> bool:
    match = find(path)
    return match is not None and match.move.removed is not None


def call_forms(path: str) -> list[Move]:
    """The removed keywords and forms of argument of the function at `path`."""
    match = find(path)
    if match and match.move.native:
        path = ".".join([match.move.native, *match.rest])
    return _CALL_FORMS.get(path, [])
