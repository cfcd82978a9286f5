"""One row of the table of moves."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["module", "name", "keyword", "attribute", "option"]


@dataclass(frozen=True)
class Move:
    """A removed name.

    `old` is spelled by kind: a dotted path for a module or name, `jax.numpy.clip(a_min=)` for a
    keyword, `jax.Array.device_buffer` for an attribute of instances, and the bare flag for a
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
