"""The arguments of `jax-compat port`."""

import argparse
import functools
import os
from pathlib import Path
from typing import Any

from ..run import arguments as run
from .ownership import may_be_written


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "port",
        help="write each map that a program makes in plain JAX",
        description=(
            "Run a program, and write a module with a function for each place that makes an "
            "xmap, soft_pmap, pjit or pmap. Each function is checked against the old map on the "
            "inputs of its first call."
        ),
        usage="%(prog)s [--as VERSION] [--devices N] [--calls N] --output FILE "
        "(SCRIPT | -m MODULE) [ARG ...]",
        epilog=(
            "The exit code is 0 if every map is ported, 1 if one is not, and 2 if the program "
            "fails or calls no map."
        ),
    )
    run.add_program_arguments(parser)
    add = parser.add_argument
    add("--output", metavar="FILE", type=Path, required=True, help="the module to write")
    add("--calls", metavar="N", type=run.parse_count, help="stop the program after N calls")
    parser.set_defaults(handler=functools.partial(_port, parser))


def _port(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    program, version = run.program_of(parser, arguments), run.version_of(parser, arguments)
    output = arguments.output
    if output.is_dir() or not may_be_written(output):
        parser.error(
            f"{output} exists, and `port` did not write it or it has been edited since; give "
            "another --output"
        )
    if not os.access(output.parent, os.W_OK):
        parser.error(f"{output.parent} is not a folder that can be written to")
    runner = run.private_module("_runtime.runner")
    runner.prepare(version, program.devices)
    session = run.private_module("_commands.port.session")
    start = functools.partial(runner.run, list(program.command), is_module=program.is_module)
    try:
        return session.Session(output, arguments.calls).run(start)
    except runner.ProgramNotFoundError as error:
        parser.error(str(error))
