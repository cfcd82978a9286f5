"""Runs other people's unedited code under `jax-compat run`.

    python downstream/run.py FOLDER [NAME ...]

FOLDER holds checkouts, each named like its repository; docs/codebases.md lists the commits.
The packages in downstream/requirements.txt must be installed, and for mesh-transformer-jax those
in downstream/drivers/gptj/requirements.txt.
"""

import argparse
import os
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


def passes(checkout):
    driver = DRIVERS / f"drive_{checkout.name.replace('-', '_')}.py"
    runner = [sys.executable, "-m", "compat", "run", "--as", RELEASES[checkout.name]]
    with tempfile.TemporaryDirectory() as scratch:
        result = subprocess.run(
            [*runner, "--devices", "8", driver, checkout],
            cwd=scratch,
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},  # the checkout stays as it is
        )
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(RELEASES))
    arguments = parser.parse_args()
    checkouts = [arguments.folder.resolve() / name for name in arguments.names or RELEASES]
    for checkout in checkouts:
        if checkout.name not in RELEASES:
            parser.error(f"there is no driver for {checkout.name}")
        if not checkout.is_dir():
            parser.error(f"there is no checkout at {checkout}")
    results = {checkout.name: passes(checkout) for checkout in checkouts}
    for name, passed in results.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
