"""`verify`, step by step: get the old side's recording, run the new side, and report."""

import argparse
import json
import shutil
from dataclasses import replace
from pathlib import Path

from ..._runtime.program import UserProgram
from ..environment_record import how_to_add
from . import coverage, notebook, report
from .closeness import Tolerances
from .errors import VerifyError
from .ported import makers_of_ports, verify_ported
from .processes import Watching, count_devices, record_old, say
from .recording import Recording, read_recording
from .verification import verify
from .working_copy import Workplace


def run_both_sides(
    arguments: argparse.Namespace, program: UserProgram, version: str, scratch: Path
) -> int:
    """The exit code."""
    notes: list[str] = []
    if not (program.is_module or Path(program.command[0]).exists()):
        raise VerifyError(f"cannot open {program.command[0]!r}: No such file or directory")
    workplace = Workplace(scratch, arguments.in_place)
    cells = None
    if program.command[0].endswith(".ipynb") and not program.is_module:
        cells, note = notebook.write_cells(program.command[0], scratch)
        notes.append(note)
    old = _old_side(arguments, program, version, workplace, cells, notes)
    old.error = workplace.as_original(old.error)
    if arguments.record:
        notes += coverage.of_files(workplace, arguments.record)
        print("\n".join([report.of_recording(old, arguments.record), *notes]))
        return 0 if old.calls and old.end != "failed" else 2
    if old.jax and not arguments.version and (arguments.against or arguments.old_python):
        version = old.jax
    wants_devices = arguments.against and not program.devices and (old.devices or 1) > 1
    if wants_devices and count_devices() != old.devices:
        program = replace(program, devices=old.devices)
    how = Watching(version, Tolerances(arguments.rtol, arguments.atol), cells=cells)
    if arguments.ported:
        outcome = verify_ported(program, old, how, workplace)
    else:
        how = replace(how, more_makers=makers_of_ports(program))
        outcome = verify(program, old, how, workplace, may_repeat=not arguments.no_repeat)
    outcome.notes[:0] = notes
    is_json = arguments.output_format == "json"
    print(json.dumps(report.as_data(outcome), indent=2) if is_json else report.as_text(outcome))
    return outcome.verdict.exit_code


def _old_side(
    arguments: argparse.Namespace,
    program: UserProgram,
    version: str,
    workplace: Workplace,
    cells: str | None,
    notes: list[str],
) -> Recording:
    if arguments.against:
        return read_recording(arguments.against, check_data=True).first(arguments.calls)
    output = arguments.record or workplace.scratch / "old"
    limits = arguments.calls, arguments.disk_budget
    output.touch()  # a folder that cannot be written to should not cost a run
    output.unlink()
    if arguments.old_python:
        python = shutil.which(arguments.old_python)
        if python is None:
            raise VerifyError(f"--old-python: {arguments.old_python} is not a program")
        say(f"running it with {python}")
        return record_old(program, Path(python), output, *limits, workplace, cells)
    try:
        from ..setup import reading
        from . import old_choice, old_libraries
    except ModuleNotFoundError as error:
        message = f"building the old JAX's environment needs {error.name}: {how_to_add('verify')}"
        raise VerifyError(message) from None
    libraries = old_libraries.libraries_of(
        program.command,
        program.is_module,
        reading.read_arguments(arguments.added),
        only_installed=not arguments.record,
    )
    release, built, remarks = old_choice.working_python(version, libraries, say)
    notes += remarks
    say(f"running the program on JAX {release}")
    return record_old(program, built, output, *limits, workplace, cells)
