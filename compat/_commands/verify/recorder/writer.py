"""Writes a recording."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import shutil
import threading
import zlib
from typing import Any

import numpy as np

from . import DISK_BUDGET
from .arrays import ByIdentity, as_array, bytes_of, distinct_rows, on_host
from .hook import LOOPS, MAPS
from .observer import Observer, WatchedCall
from .summary import ALWAYS_WHOLE, summarise, typical_size

FORMAT, VERSION = "jax-compat recording", 2
#: What the first recorders of this version did not watch.
ALSO = ("jvp", "linearize", "Partial", *["thread_error"] * hasattr(threading, "excepthook"))


class Recorder(Observer):
    def __init__(
        self,
        output: str,
        calls: int | None = None,
        disk_budget: float = DISK_BUDGET,
        root: int | None = None,
    ) -> None:
        super().__init__(output, root)
        free = shutil.disk_usage(os.path.dirname(os.path.abspath(output))).free
        disk_budget = min(disk_budget, free / 2e9)
        self._limit, self._count, self._budget = calls, itertools.count(1), disk_budget * 1e9
        self._stored: set[str] = set()
        self._read_before = ByIdentity()
        if root is None:
            # Git and editors leave the line ends of a file alone if it has a zero byte.
            header = {"format": FORMAT, "version": VERSION, "maps": MAPS, "loops": LOOPS}
            self.journal.write({**header, "also": ALSO, "disk_budget": disk_budget}, [b"\0\n"])

    def read(self, leaf: Any) -> str:
        """The name of its value. One call's results are the next one's inputs, and are read and
        stored once."""
        name = self._read_before.get(leaf)
        if name is None:
            array = as_array(leaf)
            name = self._store(on_host(array), array.shape)
            self._read_before.put(leaf, name)
        return name

    def after(self, call: WatchedCall) -> Any:
        results = {path: self.read(leaf) for path, leaf in call.results.items()}
        entry = {"call": next(self._count), **self.describe(call.made)}
        self.journal.write({**entry, "inputs": call.inputs, "results": results})
        if entry["call"] == self._limit:
            self.stop()
        return call.result

    def _store(self, values: np.ndarray, shape: Any) -> str:
        rows = distinct_rows(values)
        entry: dict[str, Any] = {
            "dtype": values.dtype.name,
            "shape": list(map(int, shape)),
            "held": list(map(int, values.shape)),
        }
        digest = hashlib.sha256(json.dumps(entry).encode())
        digest.update(bytes_of(rows).data)
        name = digest.hexdigest()[:32]
        if name in self._stored:
            return name
        parts = {"whole": rows}
        if rows.size > ALWAYS_WHOLE and self.journal.size() + rows.nbytes > self._budget:
            entry["scale"] = typical_size(values) or 1.0
            parts = summarise(values, entry["scale"])
        data = [bytes_of(part).data for part in parts.values()]
        entry["parts"] = {part: len(each) for part, each in zip(parts, data)}
        self.journal.write({"value": name, **entry, "crc32": checksum(data)}, [*data, b"\n"])
        self._stored.add(name)
        return name


def checksum(data: Any) -> int:
    total = 0
    for part in data:
        total = zlib.crc32(part, total)
    return total
