"""Ports other people's code at one size, and trains it at another without jax-compat.

    python tests/downstream/ports/run.py FOLDER PYTHON [NAME ...]

FOLDER holds the checkouts that docs/port.md lists, and stays as it is. This Python needs jax-compat
and requirements.txt. PYTHON needs only requirements.txt, and must not have jax-compat.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from repositories import REPOSITORIES

MEASURE = Path(__file__).with_name("measure.py")
VARIABLES = {
    "WANDB_MODE": "disabled",
    "WANDB_ERROR_REPORTING": "false",
    "NO_GCE_CHECK": "true",
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "--xla_force_host_platform_device_count=8",
}


@contextlib.contextmanager
def started(python, repository, checkout, size, **options):
    """In a new working folder, so that no run resumes from another."""
    with tempfile.TemporaryDirectory() as folder:
        command, variables = repository.prepare(checkout, Path(folder), size)
        variables = {**os.environ, **VARIABLES, **variables, "PYTHONPATH": str(checkout)}
        folder = checkout if repository.runs_in_checkout else folder
        options |= {"cwd": folder, "env": variables, "text": True}
        with subprocess.Popen([*python, *command], **options) as process:
            yield process


def exit_code(*run):
    with started(*run) as process:
        return process.wait()


def measured(repository, sides, size):
    """The two sides take turns at each step, so that other load slows both alike."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with contextlib.ExitStack() as stack:
        runs = (([*python, MEASURE, repository.step], repository, at, size) for python, at in sides)
        processes = [stack.enter_context(started(*run, **pipes)) for run in runs]
        lines = list(map(next_stop, processes))
        while "waiting" in lines:
            for at, process in enumerate(processes):
                if lines[at] == "waiting":
                    print(file=process.stdin, flush=True)
                    lines[at] = next_stop(process)
    return map(json.loads, lines)


def next_stop(process):
    lines = (line.strip() for line in process.stdout)
    stop = next((line for line in lines if line == "waiting" or line.startswith('{"losses"')), None)
    return stop or sys.exit("the program has failed")


def passes(name, original, plain_python, scratch):
    repository, compat = REPOSITORIES[name], [sys.executable, "-m", "compat"]
    old, new = (shutil.copytree(original, scratch / side / name) for side in ("old", "new"))
    port = [*compat, "port", "--write", "--as", repository.release, "--record", scratch / name]
    if exit_code(port, repository, new, repository.ported_at) != repository.resumes:
        return False
    verify = [*compat, "verify", "--ported", "--against", scratch / name]
    if repository.resumes and exit_code(verify, repository, new, repository.ported_at):
        return False
    subprocess.run(["git", "-C", new, "--no-pager", "diff"])
    sides = ([*compat, "run", "--as", repository.release], old), ([plain_python], new)
    holds = True
    for size in repository.trained_at:
        before, after = measured(repository, sides, size)
        pairs = zip(before["losses"], after["losses"], strict=True)
        error = max(abs(ported - kept) for kept, ported in pairs) / before["losses"][0]
        print(f"{name} at {size}: {len(before['losses'])} losses, at most {error:.1e} apart")
        print(f"  from {before['losses'][0]:.4f} to {before['losses'][-1]:.4f}")
        print(f"  compilations: {after['compilations']}, and {before['compilations']} before")
        for clock in ("cpu", "wall"):
            kept, ported = (statistics.median(side[clock]) for side in (before, after))
            print(f"  {clock} time: {ported:.4f} s, {ported / kept:.3f} times as long", flush=True)
        holds &= error <= repository.tolerance and after["compilations"] <= before["compilations"]
    return holds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python", type=os.path.abspath)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(REPOSITORIES))
    arguments = parser.parse_args()
    finds_compat = [arguments.python, "-I", "-c", "import compat"]
    if not subprocess.run(finds_compat, capture_output=True).returncode:
        parser.error(f"{arguments.python} has jax-compat")
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            name: passes(name, arguments.folder / name, arguments.python, Path(scratch))
            for name in arguments.names or REPOSITORIES
        }
    for name, passed in results.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
