"""Measures verify against real old releases. `nox -s planted_faults` runs this.

It lists each missed fault with its size. It fails on a false alarm, and on a missed fault that is
above the call's own noise.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalog import DEVICES, FAULTS, PROGRAMS

HERE = Path(__file__).resolve().parent
COMPAT = [sys.executable, "-m", "compat"]


def run(*command, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=HERE).stdout


def verdicts(name, python, scratch):
    """Prints one line, and gives whether all is right."""
    recording, program = scratch / name, ["programs.py", name]
    verify = [*COMPAT, "verify", f"--devices={DEVICES}", "--output-format=json", "--no-repeat"]
    run(*verify, f"--old-python={python}", f"--record={recording}", *program)

    def verdict(*options, fault=""):
        report = run(*verify, f"--against={recording}", *options, *program, PLANTED=fault)
        return json.loads(report)["verdict"]

    honest = verdict()
    # Three steps must do, and a crash does not count as finding a fault.
    is_found = lambda fault: any(
        verdict(f"--calls={n}", fault=fault) == "different" for n in (1, 3)
    )
    missed = [fault for fault in FAULTS if not is_found(fault)]
    runner = [*COMPAT, "run", f"--as={PROGRAMS[name].release}", f"--devices={DEVICES}"]
    sizes = {fault: float(run(*runner, *program, "--size", PLANTED=fault)) for fault in missed}
    listed = ", ".join(f"{fault} ({size:.2g} times the noise)" for fault, size in sizes.items())
    found = f"{len(FAULTS) - len(missed)} of {len(FAULTS)}"
    print(f"| {name} | {PROGRAMS[name].release} | {honest} | {found} | {listed} |", flush=True)
    return honest == "same" and all(size <= 1 for size in sizes.values())


def usage(*command, **variables):
    """The seconds on the clock and on the CPUs, and the megabytes of the largest process."""
    started, quiet = time.monotonic(), subprocess.DEVNULL
    environment = {**os.environ, **variables}
    process = subprocess.Popen(command, env=environment, cwd=HERE, stdout=quiet, stderr=quiet)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def cost(python, width, steps):
    program, options = ["transformer.py", str(width), str(steps)], ["--as=0.3.17", "--devices=4"]
    old = usage(python, *program, XLA_FLAGS="--xla_force_host_platform_device_count=4")
    new = usage(*COMPAT, "run", *options, *program)
    both = usage(*COMPAT, "verify", *options, f"--old-python={python}", *program)
    clock, cpu = (both[at] / (old[at] + new[at]) for at in (0, 1))
    print(
        f"width {width}, {steps} steps: {clock:.2f} times the {old[0] + new[0]:.0f} s of the plain "
        f"runs, and {cpu:.2f} times their CPU time; {both[2]:.0f} MB against {old[2]:.0f} MB on "
        f"the old JAX and {new[2]:.0f} MB under the runner",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--old", action="append", metavar="RELEASE=PYTHON", required=True)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("names", nargs="*", help="some programs, or `cost`; by default all")
    arguments = parser.parse_args()
    pythons = dict(each.split("=", 1) for each in arguments.old)
    names = arguments.names or [*PROGRAMS, "cost"]
    print("| Program | Old JAX | With no fault | Faults found | Missed |\n|-|-|-|-|-|")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        chosen = [name for name in names if name != "cost"]
        olds = [pythons[PROGRAMS[name].release] for name in chosen]
        right = list(pool.map(verdicts, chosen, olds, [Path(folder)] * len(chosen)))
    if "cost" in names:
        # The second has ten times the weights of the first.
        for width, steps in ((128, 20), (405, 20)):
            cost(pythons["0.3.17"], width, steps)
    sys.exit(not all(right))
