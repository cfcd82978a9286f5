"""Tells a file that `port` wrote, and that nobody has edited, from one of the user's."""

import hashlib
from pathlib import Path

from ..._settings import PORTED_DOCSTRING
from .request import PortError


def _first_line(rest: str) -> str:
    digest = hashlib.sha256(rest.encode()).hexdigest()[:12]
    return f"# Written by `jax-compat port` ({digest}), which leaves it alone once it is edited."


def signed(text: str) -> bytes:
    return f"{_first_line(text)}\n{text}".encode()


def text_to_replace(file: Path) -> str:
    """Empty if there is no such file. Raises PortError if it is the user's."""
    if not file.exists():
        return ""
    text = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    first, _, rest = text.partition("\n")
    if first != _first_line(rest):
        raise PortError(
            f"{file} exists, and `port` did not write it or it has been edited since; give "
            "another --output"
        )
    return rest


def is_of_helpers(raw: bytes) -> bool:
    return PORTED_DOCSTRING.encode() in raw[:1000]
