"""Reading a file into blocks of Python, and writing it back with nothing else changed."""

import io
import os
import shutil
import stat
import sys
import tempfile
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .notebooks import Notebook
from .text import SourceBlock, SourceError

STDIN = Path("-")
MEGABYTE = 2**20
SCRIPT_LIMIT = 10 * MEGABYTE
NOTEBOOK_LIMIT = 200 * MEGABYTE  # outputs make notebooks large


class Script:
    def __init__(self, raw: bytes) -> None:
        try:
            self._encoding, _ = tokenize.detect_encoding(io.BytesIO(raw).readline)
        except SyntaxError as error:
            raise SourceError(f"cannot be decoded: {error.msg}") from None
        self._raw = raw
        self.faults: list[str] = []
        self.blocks = [SourceBlock(raw.decode(self._encoding))]

    def render(self, texts: Sequence[str]) -> bytes:
        if self.blocks[0].text.encode(self._encoding) != self._raw:
            raise SourceError(f"would not keep its bytes when saved again as {self._encoding}")
        return texts[0].encode(self._encoding)


Document = Script | Notebook


def read(path: Path) -> bytes:
    limit = NOTEBOOK_LIMIT if _is_notebook(path) else SCRIPT_LIMIT
    try:
        if path == STDIN:
            raw = sys.stdin.buffer.read(limit + 1)
        elif not stat.S_ISREG(path.stat().st_mode):
            raise SourceError("is not a regular file")
        else:
            with path.open("rb") as file:
                raw = file.read(limit + 1)
    except OSError as error:
        raise SourceError(f"cannot be read: {error.strerror}") from None
    if len(raw) > limit:
        raise SourceError(f"is larger than the limit of {limit // MEGABYTE} MB")
    return raw


def parse(path: Path, raw: bytes) -> Document:
    try:
        return Notebook(raw) if _is_notebook(path) else Script(raw)
    except (UnicodeError, LookupError) as error:
        raise SourceError(f"cannot be decoded: {error}") from None


def write(path: Path, old: bytes, new: bytes) -> None:
    """Replace the file in one step, so that it is never seen half written."""
    if read(path) != old:
        raise SourceError("was changed by something else during the run")
    target = path.resolve()  # a link stays a link
    try:
        status = target.stat()
        if not os.access(target, os.W_OK):  # renaming over it would work regardless
            raise SourceError("cannot be written: it is read-only")
        with tempfile.TemporaryDirectory(prefix=".jax-compat-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(new)
                file.flush()
                os.fsync(file.fileno())
            if sys.platform != "win32":
                with suppress(PermissionError):  # only root may give a file away
                    os.chown(draft, status.st_uid, status.st_gid)
            shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise SourceError(f"cannot be written: {error.strerror}") from None


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"
