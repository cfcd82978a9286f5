"""The rule codes, and the choice among them that a command line makes."""

from dataclasses import dataclass
from enum import Enum

from packaging.version import Version


class Rule(Enum):
    MODULE = "JC101", "a removed module"
    NAME = "JC102", "a removed name"
    KEYWORD = "JC103", "a removed keyword argument"
    ATTRIBUTE = "JC104", "a removed attribute of arrays"
    OPTION = "JC105", "a removed config option"
    INDIRECT = "JC106", "a removed name that the code tests for, assigns to or spells in a string"
    ARGUMENT = "JC107", "a form of argument that a function no longer takes"
    RANDOM_STREAM = "JC201", "a seed that gives other random numbers today"
    PJIT_NONE = "JC202", "None in pjit's specs, which jit reads differently"
    HOST_LOCAL = "JC203", "shapes that were host-local and are global today"
    RESTORED = "JC204", "another changed behaviour, which `jax-compat run` restores"
    NOT_RESTORED = "JC205", "a changed behaviour that `jax-compat run` does not restore"
    SHADOWED = "JC301", "a module of the project that would hide `compat`"
    GUARDED = "JC401", "a removed name with a working fallback (only with --select)"
    REMAINING = "JC501", "a use of `compat` (only with --select JC5)"

    def __init__(self, code: str, summary: str) -> None:
        self.code = code
        self.summary = summary

    @property
    def is_silent_change(self) -> bool:
        return self.code.startswith("JC2")


@dataclass(frozen=True)
class Selection:
    """Prefixes of rule codes. As in ruff, the longer prefix wins, and `ignore` wins a tie."""

    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    #: The release that the code was written for, if the user has said.
    written_for: Version | None = None

    def __contains__(self, rule: Rule) -> bool:
        def longest(prefixes: tuple[str, ...]) -> int:
            return max((len(p) for p in prefixes if rule.code.startswith(p)), default=-1)

        if not self.select and rule is Rule.GUARDED:
            return False
        if rule is Rule.REMAINING and longest(self.select) < len("JC5"):
            return False
        return longest(self.select or ("",)) > longest(self.ignore)
