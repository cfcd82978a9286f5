"""The arguments of `jax-compat run`."""

import argparse
import contextlib
import functools
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from ..._runtime.installation import parse_version, selection_for
from ..._runtime.program import UserProgram
from ..._runtime.report import listing
from ..._settings import CHUNK_SIZE_VARIABLE, DEFAULT_VERSION, VERSION_VARIABLE, WITHOUT_VARIABLE
from ..environment_record import recorded_version


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a program with the removed names back in place",
        description="Run a program as `python` would, with JAX's removed names back in place.",
        usage="%(prog)s [OPTION ...] (SCRIPT | -m MODULE) [ARG ...]\n"
        "       %(prog)s [OPTION ...] --list-patches",
    )
    add_program_arguments(parser)
    add = parser.add_argument
    add("--list-patches", action="store_true", help="list the patches that would be applied")
    add(
        "--without-patch",
        metavar="ID",
        action="append",
        default=[],
        help="do not apply this patch, here or in child processes; may be repeated",
    )
    add("--report", action="store_true", help="at exit, list the patches that had an effect")
    add("--report-file", metavar="FILE", help="write that report to FILE instead of stderr")
    add(
        "--output-format",
        choices=("text", "json"),
        default="text",
        help="the format of the list and of the report",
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


def program_of(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> UserProgram:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        parser.error("give a script to run, or -m and a module")
    return UserProgram(tuple(command), arguments.is_module, arguments.devices)


def version_of(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> str:
    if importlib.util.find_spec("_jax_compat_startup"):  # left by an editable install of 0.2.0
        parser.error("this editable install is out of date; repeat its `pip install -e`")
    try:
        version = arguments.version or os.environ.get(VERSION_VARIABLE) or recorded_version()
        return str(selection_for(version or DEFAULT_VERSION).version)
    except ValueError as error:
        parser.error(str(error))


def private_module(name: str) -> ModuleType:
    """Of the copy that leaves the name `compat` to the program, however the command started."""
    return importlib.import_module(f"_jax_compat.{name}")


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    if "" in arguments.without_patch:
        parser.error("--without-patch needs the id of a patch")
    if arguments.without_patch:
        inherited = os.environ.get(WITHOUT_VARIABLE, "")
        os.environ[WITHOUT_VARIABLE] = ",".join([inherited, *arguments.without_patch]).lstrip(",")
    version, as_json = version_of(parser, arguments), arguments.output_format == "json"
    if arguments.list_patches:
        if arguments.command:
            print("jax-compat: this list is for any program; see --report too", file=sys.stderr)
        with contextlib.suppress(BrokenPipeError):  # as after `| head`
            text = listing(selection_for(version, arguments.devices), as_json)
            print(text, flush=True)
        return 0
    program = program_of(parser, arguments)
    file = arguments.report_file and os.path.abspath(arguments.report_file)
    if file and (os.path.isdir(file) or not os.access(os.path.dirname(file), os.W_OK)):
        parser.error(f"--report-file: {arguments.report_file} cannot be written")
    if arguments.chunk_size:
        os.environ[CHUNK_SIZE_VARIABLE] = arguments.chunk_size
    runner = private_module("_runtime.runner")
    runner.prepare(version, program.devices)
    cancel_report = (arguments.report or file) and runner.report_at_exit(file, as_json)
    try:
        runner.run(list(program.command), is_module=program.is_module)
    except runner.ProgramNotFoundError as error:
        if cancel_report:
            cancel_report()
        parser.error(str(error))
    return 0
