"""The user's program, as the command line gives it."""

import os
from dataclasses import dataclass

from .errors import VerifyError


@dataclass(frozen=True)
class Program:
    #: The script or module, and its arguments.
    command: tuple[str, ...]
    is_module: bool
    devices: int | None

    def require_script(self) -> None:
        if not (self.is_module or os.path.exists(self.command[0])):
            raise VerifyError(f"cannot open {self.command[0]!r}: No such file or directory")
