"""Says on stderr what `setup` is doing."""

import contextlib
import shutil
import sys
import threading
import time

#: How long a step may take before it is shown again, with the new time.
TERMINAL_SECONDS, LOG_SECONDS = 1.0, 5.0


class Progress:
    """A terminal shows only the latest step. A log gets a line for each."""

    def __init__(self) -> None:
        self._start = self._shown_at = time.monotonic()
        self._stage = self._shown = ""
        self._lock, self._ended = threading.RLock(), threading.Event()

    def __enter__(self) -> "Progress":
        threading.Thread(target=self._repeat_long_steps, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self.clear()

    def stage(self, text: str) -> None:
        self._stage = text
        self._show(text)

    def step(self, text: str) -> None:
        self._show(f"{self._stage}: {text}")

    def clear(self) -> None:
        """Before anything else is printed."""
        with self._lock:
            self._shown = ""
            if sys.stderr.isatty():
                self._write("\r\033[K")

    def _repeat_long_steps(self) -> None:
        seconds = TERMINAL_SECONDS if sys.stderr.isatty() else LOG_SECONDS
        while not self._ended.wait(seconds / 5):
            with self._lock:
                if self._shown and time.monotonic() - self._shown_at >= seconds:
                    self._draw()

    def _show(self, text: str) -> None:
        with self._lock:
            if text != self._shown:
                self._shown = text
                self._draw()

    def _draw(self) -> None:
        self._shown_at = time.monotonic()
        line = f"[{self._shown_at - self._start:3.0f} s] {self._shown}"
        if sys.stderr.isatty():
            self._write(f"\r\033[K{line[: shutil.get_terminal_size().columns - 1]}")
        else:
            self._write(f"{line}\n")

    def _write(self, text: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # as after `2>&1 | head`
            print(text, end="", file=sys.stderr, flush=True)
