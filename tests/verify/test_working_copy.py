"""Each run's copy of the working folder."""

import os
import shutil
import socket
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


def run_twice(workplace, program):
    start = f"import os, runpy, shutil\nlinks = runpy.run_path({links.__file__!r})\n"
    command = [sys.executable, "-c", f"{start}links['copy_links_on_writing']()\n{program}"]
    for _ in range(2):
        with workplace.fresh() as (folder, variables):
            subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in files}


@pytest.mark.parametrize(
    "program",
    [
        "os.rename('big', 'moved'); open('moved', 'w')",
        "os.rename('env', 'empty/env'); open('empty/env/pyvenv.cfg', 'w')",
        "os.symlink('big', 'latest'); open('latest', 'w')",
        "os.chdir('env'); open('pyvenv.cfg', 'w')",
        "os.rename('../beside.txt', 'here'); open('here', 'w')",
        "os.rename({top!r} + '/beside.txt', 'here'); open('here', 'w')",
        "os.rename('big', out := {top!r} + '/out'); assert not os.path.islink(out); os.remove(out)",
    ],
)
@pytest.mark.slow
def test_no_file_is_lost_by_being_moved(workplace, tmp_path, program):
    run_twice(workplace, program.format(top=str(tmp_path)))
    assert files_in(tmp_path) == FILES


def test_writes_beside_the_folder_are_copied_and_named(workplace, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine").write_text("m")
    run_twice(workplace, "shutil.rmtree('../out'); os.mkdir('../out'); open('../new', 'x')")
    assert files_in(tmp_path) == {**FILES, "out/mine": "m"}
    assert "discarded: ../new, ../out." in next(coverage.of_files(workplace))


def test_a_report_has_no_path_of_the_copy(workplace, tmp_path):
    run_twice(workplace, f"assert links['as_original'](os.path.abspath('..')) == {str(tmp_path)!r}")


@pytest.mark.parametrize("word", ["{}", "key={}/a", "-o{}/a", "--set=a.b={}", '["{0}/a","{0}"]'])
def test_a_path_is_turned_to_the_copy_anywhere_in_an_argument(workplace, word):
    others = [f"{Path.cwd()}2/a", f"/mnt{Path.cwd()}", f"gs://bucket{Path.cwd()}"]
    with workplace.fresh() as (folder, _):
        turned = workplace.arguments([word.format(Path.cwd()), *others])
    assert turned == [word.format(folder), *others]


def test_what_vanishes_while_it_is_copied_costs_nothing_else(workplace, monkeypatch):
    """As when the folder holds the temporary files of other programs."""
    Path("other").mkdir()
    Path("other/link").symlink_to("absent")
    Path("gone").write_text("g")
    survey, listdir = workplace._survey, os.listdir

    def survey_and_remove():
        found = survey()
        shutil.rmtree("other", ignore_errors=True)
        Path("gone").unlink(missing_ok=True)
        return found

    monkeypatch.setattr(workplace, "_survey", survey_and_remove)
    listed = lambda folder: ["only listed"] * (folder == Path.cwd()) + listdir(folder)
    monkeypatch.setattr(os, "listdir", listed)
    with workplace.fresh() as (folder, _):
        assert sorted(listdir(folder)) == ["big", "empty", "env", "other", "small"]


def test_special_files_and_odd_links_are_as_in_the_folder(workplace, tmp_path):
    os.mkfifo("pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    for name, target in {"dangling": "absent", "loop": "loop", "out": "../beside.txt"}.items():
        Path(name).symlink_to(target)
    program = """
from pathlib import Path
assert Path("pipe").is_fifo() and Path("socket").is_socket() and os.readlink("loop") == "loop"
assert Path("out").read_text() == "b" and not Path("dangling").exists()
Path("out").write_text("changed"), Path("dangling").write_text("new")
"""
    run_twice(workplace, program)
    assert files_in(tmp_path) == {**FILES, "work/out": "b"}


@pytest.mark.parametrize("can_link", [True, False])
def test_a_file_that_cannot_be_copied_is_named(workplace, monkeypatch, can_link):
    def refuse(source, target):
        raise PermissionError

    monkeypatch.setattr(shutil, "copy2", refuse)
    monkeypatch.setattr(working_copy, "link", working_copy.link if can_link else refuse)
    with workplace.fresh() as (folder, _):
        assert (folder / "small").exists() == can_link
    (note,) = coverage.of_files(workplace)
    assert "small" in note and note.startswith("Not copied" if can_link else "Neither")


def test_a_folder_with_too_many_entries_is_linked(workplace, monkeypatch):
    monkeypatch.setattr(working_copy, "_MOST_ENTRIES", 5)
    for name in "abcdefgh":
        Path(name).write_text(name), Path("empty", name).write_text(name)
    with workplace.fresh() as (folder, _):
        assert sum(not path.is_symlink() for path in folder.iterdir()) <= 5
        assert (folder / "empty/h").read_text() == (folder / "h").read_text() == "h"
    assert {"empty", "h"} <= workplace.linked


def test_a_path_in_the_scratch_folder_stays(workplace, monkeypatch):
    """`port` reaches the program's processes through such a one."""
    monkeypatch.setenv("PYTHONPATH", ours := str(workplace.scratch / "site"))
    with workplace.fresh() as (_, variables):
        assert variables["PYTHONPATH"] == ours


def test_a_path_in_a_variable_is_turned_to_the_copy(workplace, monkeypatch, tmp_path):
    monkeypatch.setenv("CHECKPOINT", str(Path("small").absolute()))
    before = files_in(tmp_path)
    run_twice(workplace, "open(os.environ['CHECKPOINT'], 'w').write('changed')")
    assert files_in(tmp_path) == before
