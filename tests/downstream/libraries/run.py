"""Holds old releases of Flax, Equinox and other libraries, under the runner, against real old JAX.

    python run.py check FOLDER [DAY ...]
    python run.py record FOLDER [DAY ...] --old 0.2.12=PYTHON --old 0.3.17=PYTHON --old 3.11=PYTHON

FOLDER keeps the installed releases. `check` uses the JAX of this Python, beside which the packages
in requirements.txt must be installed, and rewrites its part of docs/libraries.md.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import table
from packaging.version import Version
from stacks import STACKS, WIDER_STACKS

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded.json"
#: Relative. Training magnifies differences in rounding; a different draw changes the first digits.
TOLERANCE = 1e-4
FROM_JAX = ["jax", "jaxlib", "numpy", "scipy", "ml-dtypes"]
#: One hides a module of Python, and `tensorflow-cpu` takes the place of the other.
NEVER = ["dataclasses", "tensorflow"]


def install(target, stack, python, requirements, left_out):
    """Into a folder of its own, with what the requirements needed on that day."""
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=target.parent) as aside:
            Path(aside, "left-out.txt").write_text("\n".join([*left_out, *NEVER]))
            command = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", python]
            command += ["--target=new", "--excludes=left-out.txt", f"--exclude-newer={stack.day}"]
            command += ["--exclude-newer-package=jaxlib=false"]  # some were uploaded again later
            subprocess.run([*command, *requirements], cwd=aside, check=True)
            Path(aside, "new").rename(target)
    return target


def run_checks(command, stack, packages, only=(), **variables):
    path = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
    # The models are so small that optimising their code would take nearly all the time.
    flags = "--xla_force_host_platform_device_count=2 --xla_backend_optimization_level=0"
    variables |= {"XLA_FLAGS": flags, "PYTHONPATH": path, "DAY": stack.day}
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.json")
        command = [*command, HERE / "checks", output, "wider" if stack in WIDER_STACKS else "core"]
        subprocess.run([*command, *only], env={**os.environ, **variables}, check=True, timeout=900)
        return json.loads(output.read_text())


def record(stack, folder, old_pythons):
    if stack.jaxlib_of:
        python, jax, left_out = old_pythons[stack.jaxlib_of], ["jax"], FROM_JAX[1:]
    else:
        python = old_pythons["3.11"] if Version(stack.jax) < Version("0.7") else sys.executable
        jax, left_out = ["jax", "jaxlib"], []
    requirements = [*stack.requirements, *(f"{name}=={stack.jax}" for name in jax), "pytest"]
    if stack in WIDER_STACKS and not stack.jaxlib_of:
        requirements.append("numpy<2")  # which TensorFlow Probability did not run on yet
    packages = install(folder / f"{stack.day}-recording", stack, python, requirements, left_out)
    results = run_checks([python], stack, packages, RECORDING="1")
    table.update(RECORDED, stack.day, results)
    return not any(isinstance(result, str) for result in results.values())


def check(stack, folder, only):
    at_hand = re.findall(r"^[\w-]+", (HERE / "requirements.txt").read_text(), re.MULTILINE)
    packages = install(
        folder / stack.day, stack, sys.executable, stack.requirements, FROM_JAX + at_hand
    )
    runner = [sys.executable, "-m", "compat", "run", "--as", stack.jax]
    found = run_checks(runner, stack, packages, only)
    recorded = json.loads(RECORDED.read_text())[stack.day]
    outcomes = {name: outcome(found[name], recorded[name]) for name in only or recorded}
    print(stack.day, outcomes, flush=True)
    key = f"{version('jax')} {stack.day}"
    earlier = json.loads(table.RESULTS.read_text())[key] if only else {}
    table.update(table.RESULTS, key, earlier | outcomes)
    table.PAGE.write_text(table.page(), encoding="utf-8")
    return all(isinstance(one, float) for one in outcomes.values())


def outcome(found, expected):
    """The largest relative difference, or else what went wrong."""
    if isinstance(found, str):
        return found.partition("\n")[0]
    if len(found) != len(expected) or not np.allclose(found, expected, TOLERANCE, atol=0):
        return f"gives {found}, not {expected}"
    differences = (abs(new / old - 1) for new, old in zip(found, expected) if old)
    return float(f"{max(differences):.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("days", nargs="*", metavar="day", help="only the stacks that start so")
    parser.add_argument("--old", action="append", default=[], metavar="RELEASE=PYTHON")
    parser.add_argument("--only", action="append", default=[], help="repeat just this check")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    known = [*STACKS, *WIDER_STACKS]
    stacks = [stack for stack in known if stack.day.startswith(tuple(arguments.days) or "")]
    if not stacks:
        parser.error(f"the days are {', '.join(stack.day for stack in known)}")
    if arguments.action == "record":
        pythons = dict(text.split("=", 1) for text in arguments.old)
        passed = [record(stack, folder, pythons) for stack in stacks]
    else:
        old_enough = [stack for stack in stacks if Version(stack.jax) <= Version(version("jax"))]
        passed = [check(stack, folder, arguments.only) for stack in old_enough]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
