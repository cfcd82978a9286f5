"""Ports other people's code at one size, and trains it at another without jax-compat.

    python tests/downstream/ports/run.py FOLDER PYTHON [NAME ...]

FOLDER holds the checkouts that docs/port.md lists, and stays as it is. This Python needs jax-compat
and requirements.txt. PYTHON needs only requirements.txt, and must not have jax-compat.
"""

import argparse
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
#: The two sides take turns, so that other load slows both alike.
ROUNDS = int(os.environ.get("COMPAT_ROUNDS", 3))


def run(python, repository, checkout, size, **options):
    """In a new working folder, so that no run resumes from another."""
    with tempfile.TemporaryDirectory() as folder:
        command, variables = repository.prepare(checkout, Path(folder), size)
        variables = {**os.environ, **VARIABLES, **variables, "PYTHONPATH": str(checkout)}
        folder = checkout if repository.runs_in_checkout else folder
        return subprocess.run([*python, *command], cwd=folder, env=variables, text=True, **options)


def measured(python, repository, checkout, size):
    done = run([*python, MEASURE, repository.step], repository, checkout, size, capture_output=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def passes(name, original, plain_python, scratch):
    repository, compat = REPOSITORIES[name], [sys.executable, "-m", "compat"]
    old, new = (shutil.copytree(original, scratch / side / name) for side in ("old", "new"))
    port = [*compat, "port", "--write", "--as", repository.release, "--record", scratch / name]
    if run(port, repository, new, repository.ported_at).returncode != repository.resumes:
        return False
    verify = [*compat, "verify", "--ported", "--against", scratch / name]
    if run(verify, repository, new, repository.ported_at).returncode:
        return False
    subprocess.run(["git", "-C", new, "--no-pager", "diff", "--stat"])
    runner = [*compat, "run", "--as", repository.release]
    holds = True
    for size in repository.trained_at:
        sides = (runner, old), ([plain_python], new)
        runs = [[measured(p, repository, at, size) for p, at in sides] for _ in range(ROUNDS)]
        before, after = runs[0]
        pairs = zip(before["losses"], after["losses"], strict=True)
        error = max(abs(ported / kept - 1) for kept, ported in pairs)
        print(f"{name} at {size}: {len(before['losses'])} losses, at most {error:.1e} apart")
        print(f"  from {before['losses'][0]:.4f} to {before['losses'][-1]:.4f}")
        print(f"  compilations: {after['compilations']}, and {before['compilations']} before")
        for clock in ("cpu", "wall"):
            kept, ported = (
                statistics.median(t for r in side for t in r[clock]) for side in zip(*runs)
            )
            print(f"  {clock} time of a step: {ported:.4f} s, {ported / kept:.3f} times as long")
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
