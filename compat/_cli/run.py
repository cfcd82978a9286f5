"""The arguments of `jax-compat run`."""

import argparse
import functools
from typing import Any

from .._revival import bootstrap
from .._revival.installation import parse_version
from .._settings import DEFAULT_VERSION


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a program with the removed names back in place",
        description="Run a program as `python` would, with JAX's removed names back in place.",
        usage="%(prog)s [--as VERSION] [--devices N] [--report] (SCRIPT | -m MODULE) [ARG ...]",
    )
    parser.add_argument(
        "--as",
        dest="version",
        type=_release,
        default=DEFAULT_VERSION,
        help="the JAX release that the program was written for (default: %(default)s)",
    )
    parser.add_argument(
        "--devices", metavar="N", type=_device_count, help="run on N virtual CPU devices"
    )
    parser.add_argument(
        "--report", action="store_true", help="list at exit the old names used, and by whom"
    )
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module instead of a script"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.set_defaults(handler=functools.partial(_run, parser))


def _release(text: str) -> str:
    try:
        return str(parse_version(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _device_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        parser.error("give a script to run, or -m and a module")
    runner = bootstrap.load_runner()
    runner.revive(arguments.version, arguments.devices)
    try:
        runner.run(command, is_module=arguments.is_module, report=arguments.report)
    except runner.ProgramNotFoundError as error:
        parser.error(str(error))
    return 0
