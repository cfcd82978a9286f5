"""What `scan` reports."""

from dataclasses import dataclass
from enum import Enum

from ..._catalog import Change, Removal
from .rules import Rule


class Mend(Enum):
    """The least that it takes."""

    FIX = "fix"
    RUNNER = "runner"
    PERSON = "person"


@dataclass(frozen=True)
class Location:
    """Lines and columns count from 1; so do cells, of every type."""

    cell: int | None
    line: int
    column: int


@dataclass(frozen=True)
class Finding:
    rule: Rule
    location: Location
    message: str
    mend: Mend
    name: str | None = None
    removal: Removal | None = None
    replacement: str | None = None
    change: Change | None = None

    def place(self) -> tuple[int, int, int, str]:
        return self.location.cell or 0, self.location.line, self.location.column, self.rule.code


def describe(name: str, removal: Removal, replacement: str | None, note: str = "") -> str:
    library = removal.library_title
    fate = f"was removed in {library} {removal.removed}" if removal.removed else "has changed"
    remedy = f"use {replacement}" if replacement else removal.advice
    if replacement and removal.advice and not removal.removed:  # the advice says what has changed
        fate += f": {removal.advice}"
    return "; ".join(filter(None, [f"{name} {fate}", remedy, note]))
