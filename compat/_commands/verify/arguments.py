"""The arguments of `jax-compat verify`."""

import argparse
import functools
import math
import tempfile
from pathlib import Path
from typing import Any

from ..run import arguments as run
from ..setup.errors import SetupError
from .errors import VerifyError
from .recorder import DISK_BUDGET


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "verify",
        help="check that a program gives the numbers that it gave on the real old JAX",
        description=(
            "Run a program on the real old JAX and then with `jax-compat run`, and compare its "
            "calls of the parallel maps, jit, transforms and loops one by one, on the old run's "
            "inputs. Each run gets a copy of the working folder; the program's other side effects "
            "happen in each run."
        ),
        usage="%(prog)s [OPTION ...] (SCRIPT | -m MODULE) [ARG ...]",
        epilog=(
            "The exit code is 0 if the numbers agree, 1 if they differ, and 2 if verify cannot "
            "tell."
        ),
    )
    run.add_program_arguments(parser)
    add = parser.add_argument
    add("--calls", metavar="N", type=run.parse_count, help="stop the program after N calls")
    add("--rtol", type=_tolerance, help="a relative error to allow, if the noise is smaller")
    add("--atol", type=_tolerance, help="an absolute error to allow, if the noise is smaller")
    add("--disk-budget", metavar="GB", type=_tolerance, default=DISK_BUDGET,
        help="past this size, a recording keeps summaries (default: %(default)g)")  # fmt: skip
    add("--ported", action="store_true",
        help="the program is ported: run it without jax-compat, --against a recording")  # fmt: skip
    add("--in-place", action="store_true", help="run in the working folder, and not in copies")
    add("--output-format", choices=["text", "json"], default="text", help="the report's format")
    add(
        "--no-repeat",
        action="store_true",
        help="after a difference, skip the third run, which checks that the program is repeatable",
    )
    add(
        "--record",
        metavar="FILE",
        type=Path,
        help="run on the old JAX only, and record the calls in FILE",
    )
    add("--save-recorder", metavar="FILE", type=Path,
        help="write a script that records elsewhere, and exit")  # fmt: skip
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--against",
        metavar="FILE",
        type=Path,
        help="compare with this recording instead of running the old JAX",
    )
    add("--old-python", metavar="PATH", help="a Python that has the old JAX and the libraries")
    add("--with", dest="added", metavar="REQUIREMENT", action="append", default=[],
        help="add this requirement to the old JAX's environment")  # fmt: skip
    parser.set_defaults(handler=functools.partial(_handle, parser))


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a non-negative number, such as 1e-4")


def _handle(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    from .command import run_both_sides
    from .processes import say
    from .standalone import recorder_source

    if arguments.record and arguments.against:
        parser.error("--record makes a recording and --against reads one: give one of them")
    if arguments.ported and not arguments.against:
        parser.error("--ported needs --against, with a recording from before the port")
    try:
        for file in (arguments.save_recorder, arguments.record):
            if file and file.exists():
                parser.error(f"{file} exists already; move it away first")
        if file := arguments.save_recorder:
            file.write_text(recorder_source(), encoding="utf-8")
            say(f"on the machine with the old JAX, run: python {file} --output FILE SCRIPT")
            return 0
        program, version = run.program_of(parser, arguments), run.version_of(parser, arguments)
        with tempfile.TemporaryDirectory() as scratch:
            return run_both_sides(arguments, program, version, Path(scratch))
    except (SetupError, VerifyError) as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
