"""One row of the table of moves."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["module", "name", "keyword", "argument", "attribute", "option"]


@dataclass(frozen=True)
class Move:
    """A removed name.

    `old` is spelled by kind: a dotted path for a module or name, `jax.numpy.clip(a_min=)` for a
    keyword, `jax.numpy.einsum(braces)` for a form of argument that a living function no longer
    takes, `jax.Array.device_buffer` for an attribute of instances, and the bare flag for a
    config option.
    """

    old: str
    kind: Kind = "name"
    #: The first release of its library that had it; None if all releases of interest did.
    added: str | None = None
    #: The first release of its library without it; None if it is only deprecated or changed.
    removed: str | None = None
    #: What means exactly the same on every supported release: a dotted path, or a new keyword.
    native: str | None = None
    #: The public dotted path of our replacement, such as `compat.xmap`; works without `install`.
    stand_in: str | None = None
    #: Whether `install` brings it back. If not, using it raises an error that gives the advice.
    revived: bool = True
    #: What a person should write instead.
    advice: str = ""
    #: Whether the library's own object of this name, where there is one, has another meaning.
    replaces: bool = False
    #: Whether the object lives on in JAX's private modules, which is where `install` finds it.
    internal: bool = False
    #: For a form of argument, the parameters that it concerns, written as in a `def`.
    signature: str = ""
    #: For a behaviour that newer code would trip over: `install` restores it only for versions of
    #: JAX below this one.
    restored_below: str | None = None

    @property
    def path(self) -> str:
        """`old` without the parenthesis of a keyword or an argument."""
        return self.old.partition("(")[0]

    @property
    def parameter(self) -> str:
        """The keyword, or the form of argument, in that parenthesis."""
        return self.old.partition("(")[2].rstrip("=)")

    @property
    def library(self) -> str:
        """The top-level package whose releases `added` and `removed` count."""
        return "jax" if self.kind == "option" else self.old.partition(".")[0]


def rows(old: str, names: str, **fields: Any) -> list[Move]:
    """One row for each of the space-separated names, which fill `{}` in `old` and the fields."""

    def fill(value: Any, name: str) -> Any:
        return value.replace("{}", name) if isinstance(value, str) else value

    return [
        Move(fill(old, name), **{field: fill(value, name) for field, value in fields.items()})
        for name in names.split()
    ]
