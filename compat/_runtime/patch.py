"""The record that describes one patch."""

from dataclasses import dataclass
from typing import Literal

from .._catalog import Callers, Removal


@dataclass(frozen=True)
class Patch:
    """One change that `install` or the runner makes to somebody else's code."""

    #: What `--list-patches`, `--without-patch` and `--report` call it.
    id: str
    #: The dotted paths of what is patched, separated by spaces.
    targets: str
    #: The function that applies it, as `file:function` in `patches/`. It is given a `Patcher`.
    replacement: str
    #: Why old code needs it, and what a person should write instead.
    reason: str
    advice: str
    #: The values of `--as` that get it, such as "<0.7.0". If empty, all do.
    written_for: str = ""
    #: The installed releases that need it, such as "python>=3.11". If empty, all do.
    installed: str = ""
    #: Whose calls get the replacement. All others get the installed behaviour.
    callers: Callers = "everyone"
    #: It is applied when one of these modules has been imported. They are separated by spaces.
    modules: str = "jax"
    #: Whether it changes an object that exists. If not, it only adds a name that is missing.
    alters: bool = True
    #: Whether it tells `--report` when it has an effect.
    is_observed: bool = True
    #: What it needs besides `install`: the runner, or that option of the runner.
    only_with: Literal["", "run", "--devices"] = ""
    #: The catalog's entry, if the patch is for a removed name or an old way to call a function.
    entry: Removal | None = None

    @property
    def effect(self) -> tuple[str, str]:
        """Patches with the same effect are applied once, and are turned off together."""
        return self.replacement, self.id if self.entry else self.targets
