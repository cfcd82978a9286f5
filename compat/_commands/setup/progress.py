"""Says on stderr what `setup` is doing."""

import contextlib
import shutil
import sys
import time


class Progress:
    """A terminal shows only the latest step. A log gets a line for each."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._stage = self._shown = ""

    def stage(self, text: str) -> None:
        self._stage = text
        self._show(text)

    def step(self, text: str) -> None:
        self._show(f"{self._stage}: {text}")

    def clear(self) -> None:
        """Before anything else is printed."""
        if sys.stderr.isatty():
            self._write("\r\033[K")

    def _show(self, text: str) -> None:
        if text == self._shown:
            return
        self._shown, line = text, f"[{time.monotonic() - self._start:3.0f} s] {text}"
        if sys.stderr.isatty():
            self._write(f"\r\033[K{line[: shutil.get_terminal_size().columns - 1]}")
        else:
            self._write(f"{line}\n")

    def _write(self, text: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # as after `2>&1 | head`
            print(text, end="", file=sys.stderr, flush=True)
