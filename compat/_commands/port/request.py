"""What the user has asked `port` for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..._runtime.program import UserProgram


class PortError(Exception):
    """The message is for the user."""


@dataclass(frozen=True)
class Request:
    program: UserProgram
    version: str
    mode: Literal["output", "write", "diff"]
    #: The module to write, if the user has named it.
    output: Path | None
    calls: int | None
    #: More files and folders to edit.
    included: list[Path]
    against: Path | None
    tolerances: Any
    disk_budget: float

    @property
    def edits(self) -> bool:
        return self.mode != "output"

    @property
    def script(self) -> Path:
        """For `-m`, a file that stands for it in the working folder."""
        return Path("__main__.py" if self.program.is_module else self.program.command[0]).resolve()

    @property
    def is_notebook(self) -> bool:
        return self.script.suffix == ".ipynb"
