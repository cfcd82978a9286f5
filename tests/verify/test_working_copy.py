"""Each run's copy of the working folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from compat._commands.verify import coverage, working_copy
from compat._commands.verify.recorder import links

FILES = {"beside.txt": "b", "work/small": "s", "work/big": "B" * 99, "work/env/pyvenv.cfg": "e"}


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "work/empty").mkdir()
    (tmp_path / "work/scratch").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(working_copy, "_MOST_BYTES", 50)
    return working_copy.Workplace(Path("scratch"))


def test_a_run_sees_the_users_files_and_changes_none(workplace, tmp_path):
    program = f"""
import os, runpy, shutil, sys
runpy.run_path({links.__file__!r})["copy_links_on_writing"]()
assert sorted(os.listdir()) == ["big", "empty", "env", "small"]
assert [open(name).read()[:2] for name in ("../beside.txt", "small", "big")] == ["b", "s", "BB"]
for name in ("small", "big", "empty/new", "env/pyvenv.cfg", "env/new", sys.argv[1][6:]):
    with open(name, "a") as file:
        file.write("changed")
assert len(open("big").read()) == 106
shutil.rmtree("env")
"""
    for _ in range(2):
        with workplace.fresh() as (folder, variables):
            arguments = workplace.arguments([f"--out={Path.cwd() / 'out'}"])
            command = [sys.executable, "-c", program, *arguments]
            subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert {str(file.relative_to(tmp_path)): file.read_text() for file in files} == FILES
    (note,) = coverage.of_files(workplace)
    assert "linked into each run's folder: big." in note


def test_a_write_that_goes_round_the_copy_is_reported(workplace):
    with workplace.fresh():
        Path("small").write_text("changed")
    assert "changed meanwhile: small." in next(coverage.of_files(workplace))
