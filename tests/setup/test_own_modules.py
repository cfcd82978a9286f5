"""A package is not taken for the repository's own module, nor a stranger's for a missing one."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from setup.index import notebook

from compat._commands.setup import conda_names, report, scope, undeclared
from compat._commands.setup.checking import Failure
from compat._commands.setup.reading import Import, read_repository
from compat._commands.setup.repair import Outcome

UP = "import sys; sys.path.append('..'); import rare"


@pytest.mark.parametrize(
    ("files", "start", "outside"),
    [
        ({"log/__init__.py": "", "log/rare.py": "import rare"}, "", ["rare"]),
        ({"rare/demo/train.py": "from rare import space"}, "rare/demo", ["rare.space"]),
        ({"rare/train.py": "from rare import space"}, "rare", ["rare.space"]),
        ({"a/__init__.py": "", "a/rare.py": "", "a/b/run.py": "import rare"}, "", []),
        ({"rare.py": "", "a/train.py": UP}, "a", []),
        ({"train.py": "import os\nfrom fractions import gcd"}, "", ["fractions.gcd"]),
    ],
)
def test_what_comes_from_outside(files, start, outside, repository):
    assert [each.path for each in read_repository(repository(files) / start).imports] == outside


def test_a_script_reaches_what_it_puts_on_the_path(repository):
    files = {"a/train.py": UP, "lib/rare.py": "import einops", "requirements.txt": "einops\ntqdm"}
    script = repository(files) / "a/train.py"
    found = scope.narrowed(read_repository(script.parents[1], script), script)
    assert [need.name for need in found.needs] == ["einops"]


@pytest.mark.parametrize(
    ("program", "other", "package"),
    [
        ("import rare; rare.load()", "a.txt", "rare"),
        ("from rare import load, save", "a.txt", None),
        ("import rare", "a.txt", None),
        ("from rare import load", "rare/.git", None),
        ("from rare import load", "fast/rare.pyx", None),
        ("from stray import load", "a.txt", None),
        ("from config import load", "a.txt", None),
    ],
)
def test_an_entry_in_the_table_is_not_enough(program, other, package, repository, monkeypatch):
    table = {"rare": "rare", "config": "config", "stray": "unrelated"}
    entries = [{"import_name": module, "pypi_name": name} for module, name in table.items()]
    monkeypatch.setattr(conda_names, "_entries", lambda uv: entries)
    module = program.split()[1].rstrip(";")

    def install(names, *options):
        Path(options[-1], f"{module}.py").write_text("def load(): 0")

    found = read_repository(repository({"train.py": program, other: ""}))
    uv = SimpleNamespace(scratch=None, install=install)
    assert undeclared.package_for(uv, found, module) == package


@pytest.mark.parametrize(
    ("code", "with_notebooks", "is_read"),
    [("utils.py", False, True), ("train.py", False, False), ("train.py", True, True)],
)
def test_a_notebook_is_read_or_noted(code, with_notebooks, is_read, tmp_path):
    (tmp_path / "a.ipynb").write_bytes(notebook("!pip install einops"))
    (tmp_path / code).write_text("")
    found = read_repository(tmp_path, with_notebooks=with_notebooks)
    assert bool(found.needs) == is_read != ("a.ipynb" in "".join(found.notes))


def test_a_file_that_is_too_deep_to_parse_is_noted(repository):
    (note,) = read_repository(repository({"train.py": "x = 1" + "+1" * 20000})).notes
    assert note.endswith("train.py")


def test_the_summary_names_the_other_files_that_fail(repository):
    found = read_repository(repository({"demo.py": "", "train.py": "import rare"}))
    outcome = Outcome({}, [], failures=[Failure(Import("rare", None), "", (), "rare")])
    summary = report.next_step(found, found.folder, None, {}, outcome)
    assert "The imports of demo.py work, but not those of train.py." in summary


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--with=jax[cuda12]", 0), ("--without=jaxlib", 0), ("--without=jax", 2)],
)
def test_only_its_own_option_chooses_jax(option, expected, setup, repository):
    code, output = setup(repository({}), option, "--dry-run")
    assert code == expected and "--jax picks" in output
