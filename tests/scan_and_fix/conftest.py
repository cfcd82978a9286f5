import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from compat._commands import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture
def fixed(cli):
    """Gives a source after `fix`, having checked that a second run changes nothing."""

    def run(source, *options, name="old.py"):
        path = Path(name)
        path.write_bytes(source.encode() if isinstance(source, str) else source)
        result = cli("fix", name, *options)
        assert result.code != 2, result.err
        once = path.read_bytes()
        cli("fix", name, *options)
        assert path.read_bytes() == once
        return once.decode() if isinstance(source, str) else once

    return run


@pytest.fixture
def scanned(cli):
    """Gives the findings in a source, as (line, code, who can mend it)."""

    def run(source, *options):
        Path("old.py").write_text(source, encoding="utf-8")
        result = cli("scan", "old.py", "--output-format", "json", *options)
        assert result.code != 2, result.err
        return [(f["line"], f["code"], f["mend"]) for f in json.loads(result.out)["findings"]]

    return run
