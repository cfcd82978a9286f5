"""The arguments of `jax-compat run`."""

import argparse
import functools
import importlib
import os
from types import ModuleType
from typing import Any

from .._environments.record import recorded_version
from .._revival import children
from .._revival.installation import parse_version
from .._revival.program import Program
from .._settings import CHUNK_SIZE_VARIABLE, DEFAULT_VERSION


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a program with the removed names back in place",
        description="Run a program as `python` would, with JAX's removed names back in place.",
        usage="%(prog)s [--as VERSION] [--devices N] [--report] [--chunk-size measure] "
        "(SCRIPT | -m MODULE) [ARG ...]",
    )
    add_program_arguments(parser)
    parser.add_argument(
        "--report", action="store_true", help="list at exit the old names used, and by whom"
    )
    parser.add_argument(
        "--chunk-size",
        choices=["measure"],
        help="have each map time a few block sizes at its first call, and keep the fastest",
    )
    parser.set_defaults(handler=functools.partial(_run, parser))


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    """What every command takes that runs a program."""
    parser.add_argument(
        "--as",
        dest="version",
        type=parse_release,
        help="the JAX release that the program was written for (default: what `setup` recorded "
        f"for this environment, or else {DEFAULT_VERSION})",
    )
    parser.add_argument(
        "--devices", metavar="N", type=parse_count, help="run on N virtual CPU devices"
    )
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module instead of a script"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def parse_release(text: str) -> str:
    try:
        return str(parse_version(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def program_of(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Program:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        parser.error("give a script to run, or -m and a module")
    return Program(tuple(command), arguments.is_module, arguments.devices)


def version_of(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> str:
    try:
        version = arguments.version or os.environ.get(children.VARIABLE) or recorded_version()
        return str(parse_version(version or DEFAULT_VERSION))
    except ValueError as error:
        parser.error(str(error))


def private_module(name: str) -> ModuleType:
    """Of the copy that leaves the name `compat` to the program, however the command started."""
    return importlib.import_module(f"_jax_compat.{name}")


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    program, version = program_of(parser, arguments), version_of(parser, arguments)
    if arguments.chunk_size:
        os.environ[CHUNK_SIZE_VARIABLE] = arguments.chunk_size
    runner = private_module("_revival.runner")
    runner.revive(version, program.devices)
    try:
        runner.run(list(program.command), is_module=program.is_module, report=arguments.report)
    except runner.ProgramNotFoundError as error:
        parser.error(str(error))
    return 0
