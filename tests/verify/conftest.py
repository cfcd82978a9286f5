"""Both runs in this process. A program is a function that gets one that makes a watched call."""

import contextlib
import itertools
import json

import pytest

from compat._commands.verify import report
from compat._commands.verify.closeness import Tolerances
from compat._commands.verify.findings import read_findings
from compat._commands.verify.lockstep import Lockstep
from compat._commands.verify.recorder.hook import Made
from compat._commands.verify.recorder.writer import Recorder
from compat._commands.verify.recording import read_recording
from compat._commands.verify.verdict import Outcome


class Stopped(BaseException):
    pass


def run(observer, program):
    def stop(together=True):  # which would end the process
        observer.end("stopped")
        raise Stopped

    def call(function, *args, name="step", by_library=False, kind="jit"):
        made = Made(kind, function)
        made.name, made.by_library = name, by_library
        return observer.call(made, function, args, {})

    observer.stop, call.observer = stop, observer
    with contextlib.suppress(Stopped):
        observer.run(lambda: program(call))


@pytest.fixture
def paths(tmp_path):
    return (tmp_path / str(number) for number in itertools.count())


@pytest.fixture
def record(paths):
    def record(program, **options):
        run(Recorder(file := next(paths), **options), program)
        return read_recording(file, check_data=True)

    return record


@pytest.fixture
def outcome(record, paths):
    def outcome(old, new, *, rtol=None, atol=None, pair_by="title", **options):
        old, folder = record(old, **options) if callable(old) else old, next(paths)
        folder.mkdir()
        run(Lockstep(old, folder, Tolerances(rtol, atol), pair_by), new)
        result = Outcome(old, "0.3.25", read_findings(folder / "findings", old))
        result.data, result.text = report.as_data(result), report.as_text(result)
        json.dumps(result.data, allow_nan=False)
        assert result.text.startswith(result.verdict.headline) and "Not watched:" in result.text
        return result

    return outcome
