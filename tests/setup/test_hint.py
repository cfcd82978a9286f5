"""The last line of `run` offers no `setup` command that is known not to help."""

import sys

import pytest

from compat._commands.environment_record import write_record
from compat._commands.run.hint import setup_hint


@pytest.mark.parametrize(
    ("program", "ending"),
    [
        ("import absent", "setup . --without not-wanted --replace --import absent"),
        ("import not_wanted", "setup . --replace --import not_wanted"),
        ("from pytest import gone", "--replace --with PACKAGE==VERSION"),
        ("import worked_then", "--replace --with PACKAGE==VERSION"),
        ("import failed_then", "--replace --with PACKAGE==VERSION"),
        ("import own_module", None),
    ],
)
def test_the_hint(program, ending, repository, monkeypatch):
    folder = repository({"tools/own_module.py": "", ".venv/pyvenv.cfg": ""})
    command = [".", "--without", "not-wanted"]
    write_record(folder / ".venv", "0.3.25", command, ["failed_then"], ["worked_then"])
    monkeypatch.chdir(folder)
    with pytest.raises(ImportError) as caught:
        exec(program, {})
    monkeypatch.setattr(sys, "prefix", str(folder / ".venv"))
    hint = setup_hint(caught.value, None)
    assert hint.endswith(ending) if ending else hint is None
