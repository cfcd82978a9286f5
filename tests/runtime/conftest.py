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


@pytest.fixture(scope="class")
def uninstalled_afterwards():
    """Tests that share one installation share its compiled programs too."""
    yield
    compat.uninstall()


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
    """Runs Python in an empty folder."""
    inherited = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}

    def python(*arguments, **variables):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={**inherited, **variables},
            capture_output=True,
            text=True,
        )

    return python


@pytest.fixture
def run(python):
    """`jax-compat run`, by the script that was installed."""
    script = Path(sys.executable).with_name("jax-compat")
    return lambda *arguments, **variables: python(script, "run", *arguments, **variables)
