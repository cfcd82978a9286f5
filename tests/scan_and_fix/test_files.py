"""Files as people save them: nothing is lost, and what cannot be done is reported."""

import codecs
import os
from pathlib import Path

import pytest

from compat._commands.scan_and_fix import files

OLD = "import jax\nif 'é':\n\tx = 'é', jax.soft_pmap  # é\n\x0c\n"
NEW = "import jax\nimport compat\nif 'é':\n\tx = 'é', compat.soft_pmap  # é\n\x0c\n"
SAVED_AS = {
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "Latin-1": lambda text: b"#!/bin/python\n# coding: latin-1\n" + text.encode("latin-1"),
    "mixed line ends": lambda text: text.replace("# é\n", "# é\r\n").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "Unicode line separator": lambda text: f"# \N{LINE SEPARATOR} \x85\n{text}".encode(),
}
BROKEN = {
    "python2.py": (b"import jax\nprint 'x'\n", "does not parse: line 2"),
    "undeclared.py": (b"\n\n# \xe9\n", "cannot be decoded"),
    "utf16.py": (OLD.encode("utf-16"), "cannot be decoded"),
    "unknown.py": (b"# coding: klingon\n", "unknown encoding"),
    "null.py": (b"x = 1\0", "null bytes"),
    "brackets.py": (b"(" * 5000 + b")" * 5000, "nested"),
    "operators.py": (b"-" * 100_000 + b"1", "nested too deeply"),
    "truncated.ipynb": (b'{"cells": [', "not valid JSON"),
    "other.ipynb": (b'{"worksheets": []}', "not a notebook"),
    "cell.ipynb": (b'{"cells": [{"cell_type": "code", "source": "x ="}]}', "cell 1, line 1"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_only_the_old_name_changes(fixed, save):
    assert fixed(save(OLD), name="mon modèle.py") == save(NEW)


def test_columns_count_characters(cli):
    Path("old.py").write_bytes(OLD.encode())
    assert cli("scan", ".").out.startswith("old.py:3:11: JC102")


def test_mode_and_links_survive(cli):
    real, link = Path("real.py"), Path("link.py")
    real.write_bytes(OLD.encode())
    real.chmod(0o750)
    link.symlink_to(real)
    assert cli("fix", "link.py").code == 0
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (NEW.encode(), 0o750)
    assert link.is_symlink()
    assert sorted(os.listdir()) == ["link.py", "real.py"]


@pytest.mark.parametrize("command", ["scan", "fix"])
@pytest.mark.parametrize("name", BROKEN)
def test_broken_file_is_reported_and_the_rest_is_done(cli, command, name):
    content, cause = BROKEN[name]
    Path(name).write_bytes(content)
    Path("zz.py").write_bytes(OLD.encode())
    result = cli(command, ".")
    assert result.code == 2
    assert result.err.startswith(f"error: {name}: ")
    assert cause in result.err
    assert Path(name).read_bytes() == content
    assert "zz.py" in result.out


def test_long_expressions_are_fine(fixed):
    source = "import jax\njax.{}" + " + 1" * 900
    assert fixed(source.format("tree_leaves")) == source.format("tree_util.tree_leaves")


def test_size_limit(cli):
    Path("huge.py").write_bytes(b"#" * (files.SCRIPT_LIMIT + 1))
    assert cli("scan", "huge.py").err == "error: huge.py: is larger than the limit of 10 MB\n"


def test_missing_file(cli):
    result = cli("scan", "nowhere.py")
    assert result.code == 2
    assert "nowhere.py: cannot be read: No such file" in result.err


def test_read_only_file_is_left_alone(cli, monkeypatch):
    path = Path("old.py")
    path.write_bytes(OLD.encode())
    monkeypatch.setattr(os, "access", lambda *_: False)  # a mode would not stop root
    result = cli("fix", "old.py")
    assert (result.code, path.read_bytes()) == (2, OLD.encode())
    assert "read-only" in result.err
    assert "Fixed old.py" not in result.out


def test_failed_write_leaves_the_file_whole(cli, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    Path("old.py").write_bytes(OLD.encode())
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "cannot be written: No space left" in cli("fix", "old.py").err
    assert (os.listdir(), Path("old.py").read_bytes()) == (["old.py"], OLD.encode())


def test_folders_respect_gitignore_and_skip_environments(cli):
    taken = ["src/a.py", "src/keep_gen.py", "src/venv/b.py"]
    skipped = ["src/x_gen.py", "src/build/c.py", "src/sub/d.py", "src/env/lib/e.py", "src/f.txt"]
    for name in [*taken, *skipped, ".git/HEAD", "src/env/pyvenv.cfg"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("jax.tree_leaves")
    Path(".gitignore").write_bytes(codecs.BOM_UTF8 + b"build/\r\n*_gen.py\r\n!\r\n")
    Path("src/.gitignore").write_text("!keep_gen.py\n/sub\n")
    Path("src/loop").symlink_to(".")

    def reported(*paths):
        lines = cli("scan", *paths).out.splitlines()
        return [line.partition(":")[0] for line in lines if "JC102" in line]

    assert reported(".") == reported("src", "src/a.py") == taken
    assert reported("src/x_gen.py", "src/build") == skipped[:2]
