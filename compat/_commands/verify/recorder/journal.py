"""A file to which every thread and process of a run appends."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any


class Journal:
    """An entry is a line of JSON, and may have raw bytes after it. Each is written out at once, so
    that a crash loses nothing."""

    def __init__(self, file: str, is_new: bool) -> None:
        self._file = open(file, "ab")  # noqa: SIM115
        if is_new:
            self._file.truncate(0)
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            if sys.platform == "win32":
                yield
                return
            import fcntl

            fcntl.lockf(self._file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.lockf(self._file, fcntl.LOCK_UN)

    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def write(self, entry: dict[str, Any], data: Sequence[Any] = ()) -> None:
        with self.locked():
            for part in (json.dumps(entry).encode() + b"\n", *data):
                self._file.write(part)
            self._file.flush()
