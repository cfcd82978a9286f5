import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import compat


@pytest.fixture
def installed():
    with compat.install("0.3.17"):
        yield


@pytest.fixture
def write(tmp_path):
    def write(name, source):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, with this package at hand."""
    root = str(Path(compat.__file__).parent.parent)
    inherited = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}

    def python(*arguments, **variables):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={**inherited, "PYTHONPATH": root, **variables},
            capture_output=True,
            text=True,
        )

    return python


@pytest.fixture
def run(python, write):
    """`jax-compat run`, through a launcher like the one that pip installs."""
    launcher = write("bin/jax-compat", "from compat._cli import main\nraise SystemExit(main())")
    return lambda *arguments, **variables: python(launcher, "run", *arguments, **variables)
