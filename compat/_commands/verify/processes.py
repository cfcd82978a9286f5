"""Starts the program on either side, and shows how it is getting on."""

import codecs
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import psutil

from ..._interruption import adopting_orphans
from ..._runtime.program import UserProgram
from .closeness import Tolerances
from .findings import Findings, read_findings
from .recorder import DISK_BUDGET
from .recording import Recording, Run, read_recording
from .standalone import recorder_source
from .working_copy import Workplace

#: After so many seconds without output, a line says that the program is still running.
_PATIENCE = 10


def say(text: str) -> None:
    print(f"jax-compat: {text}", file=sys.stderr, flush=True)


def count_devices() -> int | None:
    """Those of this machine; None if JAX cannot start. A process that asks would keep them."""
    command = [sys.executable, "-c", "import jax; print(jax.local_device_count())"]
    asked = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if asked.returncode else int(asked.stdout.split()[-1])


@dataclass(frozen=True)
class Watching:
    """How a run on today's JAX is watched."""

    #: The runner's `--as`. With None, the program runs without the runner.
    version: str | None
    tolerances: Tolerances = field(default_factory=Tolerances)
    #: A key of `pairing.KEYS`.
    pair_by: str = "title"
    #: The paths of functions whose use is noted, and of others that make a map.
    noted: Sequence[str] = ()
    more_makers: Sequence[str] = ()
    disk_budget: float = DISK_BUDGET
    python: str = sys.executable
    #: Of a notebook: see `write_cells`.
    cells: str | None = None
    #: These are set by the functions below.
    calls: int | None = None
    against: str | None = None
    output: str = ""


def record_old(
    program: UserProgram,
    python: Path,
    output: Path,
    calls: int | None,
    disk_budget: float,
    workplace: Workplace,
    cells: str | None = None,
) -> Recording:
    """With any Python that has a JAX."""
    recorder = workplace.scratch / "recorder" / "record.py"
    recorder.parent.mkdir(exist_ok=True)
    recorder.write_text(recorder_source(), encoding="utf-8")
    options = {
        "--output": output.absolute(),
        "--devices": program.devices,
        "--calls": calls,
        "--disk-budget": disk_budget,
        "--cells": cells,
    }
    given = [f"{name}={value}" for name, value in options.items() if value is not None]
    start = [str(python.absolute()), str(recorder), *given, *["-m"] * program.is_module]
    command = [*start, *workplace.arguments(program.command)]
    return _recording(output, *_run("the old JAX", command, workplace))


def record_today(
    program: UserProgram, how: Watching, output: Path, calls: int | None, workplace: Workplace
) -> Recording:
    """Under the runner, or without it."""
    how = replace(how, calls=calls, output=str(output.absolute()))
    return _recording(output, *_run_today(program, how, workplace))


def run_in_lockstep(
    program: UserProgram, how: Watching, old: Recording, workplace: Workplace
) -> Findings:
    folder = Path(tempfile.mkdtemp(dir=workplace.scratch))
    calls = len(old.calls) if old.end == "stopped" else None
    how = replace(how, calls=calls, against=str(old.file), output=str(folder))
    status, printed = _run_today(program, how, workplace)
    if status == 0:  # it may have called os._exit
        with (folder / "findings").open("ab") as findings:
            findings.write(b'{"end": "finished", "error": ""}\n')
    found = read_findings(folder / "findings", old)
    _explain_end(found.new, status, printed)
    return found


def _run_today(program: UserProgram, how: Watching, workplace: Workplace) -> tuple[int, str]:
    options = asdict(program) | asdict(how) | {"command": workplace.arguments(program.command)}
    script = Path(__file__).with_name("watched_process.py")
    side = "the runner" if how.version else "today's JAX"
    return _run(side, [how.python, str(script), json.dumps(options)], workplace)


def _recording(output: Path, status: int, printed: str) -> Recording:
    recording = read_recording(output) if output.exists() else Recording()
    _explain_end(recording, status, printed)
    return recording


def _explain_end(run: Run, status: int, printed: str) -> None:
    if run.error == Run.error and status == 0:  # it has called os._exit
        run.end, run.error = "finished", ""
    elif run.error == Run.error:  # XLA can abort the process
        run.error = f"{printed}\nThe process ended with status {status}."


def _run(side: str, command: Sequence[str], workplace: Workplace) -> tuple[int, str]:
    """Its exit status, and the end of what it printed. All of that goes to our stderr too."""
    with contextlib.suppress(OSError):
        os.lseek(0, 0, os.SEEK_SET)  # so that each run reads the same input from a file
    decoder, tail = codecs.getincrementaldecoder("utf-8")("replace"), ""
    started = last_heard = time.monotonic()
    # A pipe would stay open in the children that the program leaves behind.
    log = Path(tempfile.mkdtemp(dir=workplace.scratch), "log")
    with (
        adopting_orphans(),
        workplace.fresh() as (folder, variables),
        log.open("ab") as writing,
        log.open("rb") as written,
        subprocess.Popen(
            command,
            stdout=writing,
            stderr=writing,
            cwd=folder,
            env={**os.environ, **variables, "PYTHONUNBUFFERED": "1"},
        ) as process,
    ):
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            if text := decoder.decode(written.read()):
                print(workplace.as_original(text), end="", file=sys.stderr, flush=True)
                tail, last_heard = (tail + text)[-4000:], time.monotonic()
            if time.monotonic() - last_heard > _PATIENCE:
                last_heard = time.monotonic()
                say(f"the program is still running on {side}, after {last_heard - started:.0f} s")
        _end_leftovers(workplace.scratch)
    return process.returncode, workplace.as_original(tail)


def _end_leftovers(scratch: Path) -> None:
    """Children that outlive the program would write into the next run's files."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            is_tracker = "multiprocessing.resource_tracker" in " ".join(child.cmdline())
            if child.environ().get("JAX_COMPAT_SCRATCH") == str(scratch) and not is_tracker:
                child.kill()
