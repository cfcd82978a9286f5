"""The arguments of `jax-compat verify`."""

import argparse
import functools
import json
import math
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._environments.errors import SetupError
from .._environments.record import how_to_add
from .._revival.program import Program
from .._verify.errors import VerifyError
from . import run

if TYPE_CHECKING:
    from .._verify.recording import Recording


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
        with tempfile.TemporaryDirectory() as scratch:
            return _verify(parser, arguments, Path(scratch))
    except (SetupError, VerifyError) as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")


def _verify(parser: argparse.ArgumentParser, arguments: argparse.Namespace, scratch: Path) -> int:
    from .._verify import report
    from .._verify.closeness import Tolerances
    from .._verify.processes import count_devices
    from .._verify.verification import verify

    program, notes = run.program_of(parser, arguments), list[str]()
    if not (program.is_module or Path(program.command[0]).exists()):
        raise VerifyError(f"cannot open {program.command[0]!r}: No such file or directory")
    version = run.version_of(parser, arguments)
    old = _old_side(arguments, program, version, arguments.record or scratch / "old", notes)
    if arguments.record:
        print("\n".join([report.of_recording(old, arguments.record), *notes]))
        return 0 if old.calls and old.end != "failed" else 2
    if old.jax and not arguments.version and (arguments.against or arguments.old_python):
        version = old.jax
    wants_devices = arguments.against and not program.devices and (old.devices or 1) > 1
    if wants_devices and count_devices() != old.devices:
        program = replace(program, devices=old.devices)
    tolerances = Tolerances(arguments.rtol, arguments.atol)
    outcome = verify(program, old, version, tolerances, scratch, may_repeat=not arguments.no_repeat)
    outcome.notes += notes
    is_json = arguments.output_format == "json"
    print(json.dumps(report.as_data(outcome), indent=2) if is_json else report.as_text(outcome))
    return outcome.verdict.exit_code


def _old_side(
    arguments: argparse.Namespace, program: Program, version: str, output: Path, notes: list[str]
) -> "Recording":
    from .._verify.processes import record_old, say
    from .._verify.recording import read_recording

    if arguments.against:
        return read_recording(arguments.against).first(arguments.calls)
    output.touch()  # a folder that cannot be written to should not cost a run
    output.unlink()
    if arguments.old_python:
        python = shutil.which(arguments.old_python)
        if python is None:
            raise VerifyError(f"--old-python: {arguments.old_python} is not a program")
        say(f"running it with {python}")
        return record_old(program, Path(python), output, arguments.calls)
    try:
        from .._environments import old_jax, old_libraries, reading
    except ModuleNotFoundError as error:
        message = f"making the old side needs {error.name}: {how_to_add('verify')}"
        raise VerifyError(message) from None
    release = old_jax.nearest_release(version)
    if release != version:
        notes.append(f"JAX {release} stands in for {version}, as the nearest that can be built.")
        say(notes[-1])
    libraries = old_libraries.libraries_of(
        program.command,
        program.is_module,
        reading.read_arguments(arguments.added),
        only_installed=not arguments.record,
    )
    built = old_libraries.old_python(release, libraries, say)
    say(f"running it on JAX {release}")
    return record_old(program, built, output, arguments.calls)
