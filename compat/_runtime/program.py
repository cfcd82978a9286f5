"""The user's program, as the command line gives it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UserProgram:
    #: The script or module, and its arguments.
    command: tuple[str, ...]
    is_module: bool
    devices: int | None
