"""The arguments of `jax-compat verify`."""

import argparse
import functools
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .._environments.errors import SetupError
from .._verify.errors import VerifyError
from . import run


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "verify",
        help="check that a program gives the numbers that it gave on the real old JAX",
        description="Run a program on the real old JAX and then under the runner, and compare its "
        "calls of the five maps and of jit. Its side effects happen each time.",
        usage="%(prog)s [OPTION ...] (SCRIPT | -m MODULE) [ARG ...]",
        epilog="The exit code is 0 if the numbers agree, 1 if not, and 2 if that cannot be told.",
    )
    run.add_program_arguments(parser)
    add = parser.add_argument
    add("--calls", metavar="N", type=run.parse_count, help="stop the program after N calls")
    add("--rtol", type=_tolerance, help="the relative tolerance of floats (default: by dtype)")
    add("--atol", type=_tolerance, help="the absolute one")
    add("--output-format", choices=["text", "json"], default="text", help="of the report")
    add("--no-repeat", action="store_true", help="do not run it a third time after a difference")
    add("--record", metavar="FILE", type=Path, help="only run the old side, and store its calls")
    add("--save-recorder", metavar="FILE", type=Path,
        help="only write the script that records on another machine")  # fmt: skip
    add = parser.add_mutually_exclusive_group().add_argument
    add("--against", metavar="FILE", type=Path, help="take the old side from this recording")
    add("--old-python", metavar="PATH", help="a Python that has the old JAX and the libraries")
    add("--with", dest="added", metavar="REQUIREMENT", action="append", default=[],
        help="install this beside the old JAX too")  # fmt: skip
    parser.set_defaults(handler=functools.partial(_handle, parser))


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up, such as 1e-4")


def _handle(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    from .._verify.command import run_both_sides
    from .._verify.processes import RECORDER, say

    if arguments.record and arguments.against:
        parser.error("--record makes a recording and --against reads one: give one of them")
    try:
        for file in (arguments.save_recorder, arguments.record):
            if file and file.exists():
                parser.error(f"{file} exists already; move it away first")
        if file := arguments.save_recorder:
            shutil.copyfile(RECORDER, file)
            say(f"on the machine with the old JAX, run: python {file} --output FILE SCRIPT")
            return 0
        program, version = run.program_of(parser, arguments), run.version_of(parser, arguments)
        with tempfile.TemporaryDirectory() as scratch:
            return run_both_sides(arguments, program, version, Path(scratch))
    except (SetupError, VerifyError) as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
