"""Starts the program on either side, and shows how it is getting on."""

import codecs
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ..._interruption import adopting_orphans
from ..._runtime.program import UserProgram
from .recording import Recording, read_recording

RECORDER = Path(__file__).with_name("recorder.py")
#: After so many seconds without output, a line says that the program is still running.
_PATIENCE = 10


def say(text: str) -> None:
    print(f"jax-compat: {text}", file=sys.stderr, flush=True)


def count_devices() -> int | None:
    """Those of this machine; None if JAX cannot start. A process that asks would keep them."""
    command = [sys.executable, "-c", "import jax; print(jax.local_device_count())"]
    asked = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if asked.returncode else int(asked.stdout.split()[-1])


def record_old(program: UserProgram, python: Path, output: Path, calls: int | None) -> Recording:
    options = {"--output": output, "--devices": program.devices, "--calls": calls}
    given = [f"{name}={value}" for name, value in options.items() if value]
    command = [str(python), str(RECORDER), *given, *["-m"] * program.is_module, *program.command]
    return _record("the old JAX", command, output)


def record_new(
    program: UserProgram,
    version: str,
    output: Path,
    calls: int,
    noted: list[str],
    maps: Sequence[str],
) -> Recording:
    options = dict(version=version, output=str(output), calls=calls, noted=noted, maps=maps)
    script = RECORDER.with_name("under_runner.py")
    command = [sys.executable, str(script), json.dumps(vars(program) | options)]
    return _record("the runner", command, output)


def _record(side: str, command: Sequence[str], output: Path) -> Recording:
    def progress() -> str:
        count = output.read_bytes().count(b'\n{"call"') if output.exists() else 0
        return f"{side} is at call {count + 1}"

    status, printed = _run(command, progress)
    recording = read_recording(output) if output.exists() else Recording()
    if recording.error == Recording.error and status == 0:  # it has called os._exit
        recording.end, recording.error = "finished", ""
    elif recording.error == Recording.error:  # XLA can abort the process
        recording.error = f"{printed}\nThe process ended with status {status}."
    return recording


def _run(command: Sequence[str], progress: Callable[[], str]) -> tuple[int, str]:
    """Its exit status, and the end of what it printed. All of that goes to our stderr too."""
    with contextlib.suppress(OSError):
        os.lseek(0, 0, os.SEEK_SET)  # so that each run reads the same input from a file
    decoder, tail = codecs.getincrementaldecoder("utf-8")("replace"), ""
    started = last_heard = time.monotonic()
    # A pipe would stay open in the children that the program leaves behind.
    with (
        adopting_orphans(),
        tempfile.NamedTemporaryFile() as log,
        open(log.name, "rb") as written,
        subprocess.Popen(
            command, stdout=log, stderr=log, env={**os.environ, "PYTHONUNBUFFERED": "1"}
        ) as process,
    ):
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            if text := decoder.decode(written.read()):
                print(text, end="", file=sys.stderr, flush=True)
                tail, last_heard = (tail + text)[-4000:], time.monotonic()
            if process.returncode is not None:
                return process.returncode, tail
            if time.monotonic() - last_heard > _PATIENCE:
                last_heard = time.monotonic()
                say(f"{progress()}, after {last_heard - started:.0f} s")
