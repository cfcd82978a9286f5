"""The one error of this part."""

from collections.abc import Sequence


class SetupError(Exception):
    """No environment can be made. The message names the file or the package at fault."""


def some(names: Sequence[str], most: int = 4) -> str:
    """The first few, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
