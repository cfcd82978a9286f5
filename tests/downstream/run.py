"""Runs other people's unedited code under `jax-compat run`.

    python tests/downstream/run.py FOLDER [NAME ...]

FOLDER holds checkouts, each named like its repository; docs/codebases.md lists the commits.
Those in SET_UP get a `.venv` from `jax-compat setup`, unless they have one. The others need the
packages in tests/downstream/requirements.txt, and mesh-transformer-jax those in
tests/downstream/drivers/gptj/requirements.txt.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DRIVERS = Path(__file__).resolve().parent / "drivers"
#: The JAX release that each repository was written for.
RELEASES = {
    "mesh-transformer-jax": "0.2.12",
    "vmoe": "0.3.25",
    "levanter": "0.3.15",
    "t5x": "0.3.25",
    "searchless_chess": "0.4.30",
}
#: For those that run on their own old libraries: the devices, and the options of `setup`.
SET_UP = {
    "mesh-transformer-jax:ray": (8, ["--without", "torch"]),
    "vision_transformer": (2, []),
    "Olmax": (4, []),
    "EasyLM": (4, ["--without", "torch"]),
    "dalle-mini": (2, []),
    "alphafold": (1, []),
}
#: So that nothing reports home.
VARIABLES = {
    "WANDB_MODE": "disabled",
    "WANDB_ERROR_REPORTING": "false",
    "HF_DATASETS_OFFLINE": "1",
    "NO_GCE_CHECK": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray on loopback, on any system
}


def passes(name, checkout):
    driver = DRIVERS / f"drive_{re.sub('[-:]', '_', name.lower())}.py"
    if name in SET_UP:
        devices, options = SET_UP[name]
        setup = [sys.executable, "-m", "compat", "setup", checkout, *options]
        if not (checkout / ".venv").exists() and subprocess.run(setup).returncode not in (0, 1):
            return False
        runner = [checkout / ".venv/bin/jax-compat", "run", "--devices", str(devices)]
    else:
        runner = [sys.executable, "-m", "compat", "run", "--as", RELEASES[name], "--devices", "8"]
    with tempfile.TemporaryDirectory() as scratch:
        variables = {**os.environ, **VARIABLES}
        result = subprocess.run([*runner, driver, checkout], cwd=scratch, env=variables)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    known = [*RELEASES, *SET_UP]
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(known))
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    checkouts = {name: folder / name.partition(":")[0] for name in arguments.names or known}
    for name, checkout in checkouts.items():
        if name not in known:
            parser.error(f"there is no driver for {name}")
        if not checkout.is_dir():
            parser.error(f"there is no checkout at {checkout}")
    results = {name: passes(name, checkout) for name, checkout in checkouts.items()}
    for name, passed in results.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
