"""Tells the user's own files from those that pip or conda has installed."""

import os
from pathlib import Path

LIBRARY_FOLDERS = frozenset({"site-packages", "dist-packages"})


def is_installed(file: str | Path | None) -> bool:
    return not LIBRARY_FOLDERS.isdisjoint(Path(file or "").parts)


def is_environment(folder: str | Path) -> bool:
    return any(os.path.exists(Path(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
