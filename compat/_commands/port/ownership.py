"""Tells a file that `port` wrote, and that nobody has edited, from one of the user's."""

import hashlib
from pathlib import Path


def first_line(rest: str) -> str:
    digest = hashlib.sha256(rest.encode()).hexdigest()[:12]
    return f"# Written by `jax-compat port` ({digest}), which leaves it alone once it is edited."


def may_be_written(file: Path) -> bool:
    if not file.exists():
        return True
    first, _, rest = file.read_text(encoding="utf-8", errors="replace").partition("\n")
    return first == first_line(rest)
