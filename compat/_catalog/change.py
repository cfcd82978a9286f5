"""The catalog's entry for a behaviour that changed: the same code, with another result."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from packaging.version import Version

#: Whose calls a patch changes. "outside JAX" is the program and all libraries but JAX and NumPy.
#: "program" leaves out Flax, Haiku, Optax and the like too, as their present releases would trip.
Callers = Literal["everyone", "outside JAX", "program", "Flax"]


class Sign(Enum):
    """What in a program's source shows that it may meet a change.

    `scan_and_fix/checks/changes.py` recognises each.
    """

    #: Nothing does.
    NONE = auto()
    #: Any call of one of the entry's functions.
    CALL = auto()
    #: Such a call with one of the entry's words as a name, a string or a `keyword=`, or with none.
    WITH_WORD = auto()
    WITHOUT_WORD = auto()
    #: Such a call with a literal integer as its first argument.
    ON_INTEGER = auto()
    #: Such a call with a literal float, or with a literal list or tuple, as an argument.
    WITH_FLOAT = auto()
    WITH_LIST = auto()
    #: Such a call with `None` as a positional argument, or in a literal tuple or list that is one.
    WITH_NONE = auto()
    #: Such a call as an operand of arithmetic.
    OPERAND = auto()
    #: One of the entry's classes in `isinstance`.
    INSTANCE_TEST = auto()
    #: One of the entry's classes as a base class.
    SUBCLASS = auto()
    #: One of the entry's words as an attribute, in a file that calls one of its functions.
    ATTRIBUTE = auto()
    #: A call of a method of any object, which is named by one of the entry's words.
    METHOD = auto()
    #: What looks like a PartitionSpec: in an operation of tuples, or as a key.
    SPEC_AS_TUPLE = auto()
    SPEC_AS_KEY = auto()
    #: A PartitionSpec with an entry that JAX rewrites, in a file that reads the entries of one.
    SPEC_ENTRIES = auto()


@dataclass(frozen=True)
class Change:
    """A behaviour that changed."""

    #: What `--report`, `scan` and the docs call it.
    name: str
    #: The first release of JAX that behaves in the new way.
    changed: str
    #: What happened before, and what happens now. Each is a clause that can stand alone.
    old: str
    new: str
    #: What a person should write to need no runner.
    advice: str
    #: The function that brings it back, as `module:name` under `_runtime/patches`.
    restorer: str | None = None
    #: Whether the part of the package that it concerns follows `--as` by itself, with no patch.
    built_in: bool = False
    #: Where it is not restored, the reason.
    why_not: str = ""
    #: The first release that behaved in the old way; None if all earlier ones of interest did.
    since: str | None = None

    #: The dotted paths of the functions concerned; `jax.Array.take` for a method.
    functions: tuple[str, ...] = ()
    #: The module whose import applies the patch, for functions that `import jax` does not load.
    module: str = "jax"
    #: What the patch alters, separated by spaces, if that is not these functions.
    targets: str = ""
    #: Who gets the old behaviour.
    callers: Callers = "outside JAX"

    sign: Sign = Sign.NONE
    #: Separated by spaces.
    words: str = ""
    #: An expression that shows the change, in the names of `tests/runtime/old_behaviours.py`.
    example: str = ""

    @property
    def is_restored(self) -> bool:
        return bool(self.restorer) or self.built_in

    def held_in(self, release: Version) -> bool:
        """Whether that release behaved in the old way."""
        return Version(self.since or "0") <= release < Version(self.changed)


def paths(owner: str, names: str) -> tuple[str, ...]:
    """The dotted path of each of the space-separated names."""
    return tuple(f"{owner}.{name}" for name in names.split())
