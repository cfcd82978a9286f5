"""The arguments of `jax-compat port`."""

import argparse
import functools
import importlib.util
import json
import keyword
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..environment_record import how_to_add
from ..run import arguments as run
from ..verify.arguments import _tolerance
from ..verify.errors import VerifyError
from ..verify.recorder import DISK_BUDGET
from .ownership import text_to_replace
from .request import PortError, Request


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "port",
        help="rewrite a program for plain JAX, and check it without jax-compat",
        description=(
            "Run a program or a notebook under the runner, and rewrite its xmap, soft_pmap, pjit, "
            "pmap and shard_map for plain JAX. Then run the result without jax-compat, and compare "
            "the two runs call by call. Each run gets a copy of the working folder."
        ),
        usage="%(prog)s (--write | --diff | --output FILE) [OPTION ...] "
        "(SCRIPT | -m MODULE) [ARG ...]",
        epilog=(
            "The exit code is 0 if the check has passed, 1 if it has not, and 2 if the program "
            "fails or calls no map."
        ),
    )
    run.add_program_arguments(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--write", action="store_true", help="edit the program's files")
    add("--diff", action="store_true", help="print those edits; write nothing")
    add = parser.add_argument
    # fmt: off
    add("--output", metavar="FILE", type=Path,
        help="the module to write (default: ported.py); alone, it gets a function for each map")
    add("--include", metavar="PATH", type=Path, action="append", default=[],
        help="also edit this file or folder, though the program does not run it")
    add("--calls", metavar="N", type=run.parse_count, help="stop the program after N calls")
    add("--record", metavar="FILE", type=Path,
        help="keep the run under the runner, for `verify --ported --against FILE`")
    add("--against", metavar="FILE", type=Path,
        help="compare with this recording of `verify --record` instead")
    add("--rtol", type=_tolerance, help="a relative error to allow, if the noise is smaller")
    add("--atol", type=_tolerance, help="an absolute error to allow, if the noise is smaller")
    add("--disk-budget", metavar="GB", type=_tolerance, default=DISK_BUDGET,
        help="past this size, the recording keeps summaries (default: %(default)g)")
    add("--in-place", action="store_true", help="run in the working folder, and not in copies")
    add("--output-format", choices=["text", "json"], default="text", help="the report's format")
    # fmt: on
    parser.set_defaults(handler=functools.partial(_handle, parser))


def _handle(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    from ..scan_and_fix.text import SourceError

    try:
        request = _request(parser, arguments)
        with tempfile.TemporaryDirectory() as scratch:
            return _port(request, arguments, Path(scratch))
    except (PortError, VerifyError) as error:
        parser.error(str(error))
    except SourceError as error:
        parser.error(f"{arguments.command[0]} {error}")
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")


def _request(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Request:
    from ..verify.closeness import Tolerances

    mode: Any = "write" if arguments.write else "diff" if arguments.diff else "output"
    if mode == "output" and not arguments.output:
        raise PortError("give --write, --diff or --output")
    program, version = run.program_of(parser, arguments), run.version_of(parser, arguments)
    if mode != "output" and not all(map(importlib.util.find_spec, ("libcst", "pathspec"))):
        raise PortError(f"--{mode} needs the migrate extra: {how_to_add('migrate')}")
    if output := arguments.output:
        text_to_replace(output)
        is_module = output.suffix == ".py" and output.stem.isidentifier()
        if mode != "output" and (not is_module or keyword.iskeyword(output.stem)):
            raise PortError(f"{output} cannot be imported; give a name such as ported.py")
    if arguments.record and arguments.record.exists():
        raise PortError(f"{arguments.record} exists already; move it away first")
    for file in filter(None, (output, arguments.record)):
        if not os.access(file.parent, os.W_OK):
            raise PortError(f"{file.parent} is not a folder that can be written to")
    for path in [*arguments.include, *([] if program.is_module else [Path(program.command[0])])]:
        if not path.exists():
            raise PortError(f"cannot open {str(path)!r}: No such file or directory")
    return Request(
        program,
        version,
        mode,
        output and output.absolute(),
        arguments.calls,
        [path.resolve() for path in arguments.include],
        arguments.against,
        Tolerances(arguments.rtol, arguments.atol),
        arguments.disk_budget,
    )


def _port(request: Request, arguments: argparse.Namespace, scratch: Path) -> int:
    from ..scan_and_fix.output import say
    from ..verify.working_copy import Workplace
    from . import report
    from .command import Porting

    result = Porting(request, Workplace(scratch, arguments.in_place)).run()
    if arguments.record and result.recording.calls:
        shutil.copyfile(result.recording.file, arguments.record)
    if arguments.output_format == "json":
        print(json.dumps(report.as_data(result), indent=2))
    elif request.mode == "diff":  # standard output is kept for the patch
        sys.stdout.buffer.write(report.diff(result).encode(errors="surrogateescape"))
        sys.stdout.flush()
        say(report.as_text(result), sys.stderr)
    else:
        say(report.as_text(result))
    return result.exit_code
