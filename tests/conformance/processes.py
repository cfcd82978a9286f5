"""Runs a test file in a process of its own, so that a crash or a hang fails one method only."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

#: The longest that one case may take.
SECONDS_PER_CASE = 300

_DEVICES = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=8"}


@dataclass
class Result:
    #: The traceback of each case that failed.
    problems: list[str]
    #: Why the method skipped itself, if no case ran.
    skipped: str = ""


@dataclass
class FileRun:
    #: The top-level statements that raised.
    obstacles: list[str]
    #: With compat: the private names that the harness has its own versions of.
    supplied: list[str] = field(default_factory=list)
    #: On a real release: the public path of each private name that has one.
    public_paths: dict[str, str] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)


def run_file(path, release, methods, *, public_paths=None, real_python=None):
    """Run the methods with compat, or else on the real release if its interpreter is given."""
    job = {
        "path": str(path.resolve()),
        "release": release,
        "is_real": real_python is not None,
        "public_paths": public_paths or {},
        "seconds": SECONDS_PER_CASE,
    }
    results = {}
    while True:
        waiting = [method for method in methods if method not in results]
        lines, crash = _run_worker(real_python or sys.executable, {**job, "methods": waiting})
        if not lines:
            sys.exit(f"Could not load {path}:\n{crash}")
        facts, *finished = lines
        results |= {method: Result(**line) for method, line in zip(waiting, finished)}
        if crash and len(finished) < len(waiting):
            results[waiting[len(finished)]] = Result([f"Its process crashed or hung:\n{crash}"])
        if len(results) == len(methods):
            return FileRun(**facts, results=results)


def _run_worker(python, job):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "results")
        output.touch()
        process = subprocess.run(
            [os.path.abspath(python), "-m", f"{__package__}.worker"],
            input=json.dumps({**job, "output": str(output)}),
            cwd=Path(__file__).parent.parent,
            env=os.environ | _DEVICES,
            capture_output=True,
            text=True,
            errors="replace",
        )
        lines = [json.loads(line) for line in output.read_text(encoding="utf-8").splitlines()]
    crash = f"Exit status {process.returncode}.\n{process.stderr[-20_000:]}"
    return lines, crash if process.returncode or not lines[1:] else ""
