"""Follows docs/tutorial.md on a fresh install. It downloads packages, and needs `--install-from`.

Each `$` line of a `console` block is run, and has to print what the page shows below it, where
`...` matches any text.
"""

import doctest
import importlib.metadata
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
JAX = importlib.metadata.version("jax")
#: `setup` has to upgrade these, or our own commands fail.
TOO_OLD_FOR_US = "packaging==21.3\npathspec==0.9.0\n"
DRAW = "import jax; print(jax.random.split(jax.random.PRNGKey(0))[0, 0], jax.device_count())"
PARENT = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {DRAW!r}])"
#: What JAX 0.3.17 draws there.
OLD_DRAW = 4146024105


class Terminal:
    """Runs commands in a folder, and remembers what `source` and `export` have set."""

    def __init__(self, folder, programs):
        self.folder = folder
        self._settings = [f"PATH={shlex.quote(str(programs))}:$PATH"]

    def run(self, command):
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "XLA_"))}
        done = subprocess.run(
            ["bash", "-ec", "\n".join([*self._settings, command])],
            cwd=self.folder,
            env={**variables, "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        has_findings = command.startswith("jax-compat scan")
        assert done.returncode == int(has_findings), f"$ {command}\n{done.stdout}"
        if command.startswith(("source ", "export ")):
            self._settings.append(command)
        return done.stdout

    def expect(self, command, shown):
        printed = self.run(command)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, flags), (
            f"$ {command}\n{printed}\nThe tutorial shows:\n{shown}"
        )


def steps():
    """Each command, and its output."""
    for block in re.findall(r"```console\n(.*?)```", TUTORIAL, re.S):
        yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def check_the_environment(terminal, setup, install_from):
    """What the tutorial does not show of the environment that `setup` has made."""
    listed = terminal.folder / "requirements-jax-compat.txt"
    first_list = listed.read_text()
    assert f"jax-compat @ {install_from}" in first_list
    terminal.run(f".venv/bin/{setup} --replace")
    assert listed.read_text() == first_list

    (terminal.folder.parent / "parent.py").write_text(PARENT)
    assert terminal.run(".venv/bin/jax-compat run --devices 3 ../parent.py") == f"{OLD_DRAW} 3\n"


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_tutorial(install_from, tmp_path):
    folder, tools = tmp_path / "old repo", tmp_path / "tools"
    shutil.copytree(ROOT / "legacy_examples/tutorial", folder)
    with (folder / "requirements.txt").open("a") as requirements:
        requirements.write(TOO_OLD_FOR_US)
    terminal = Terminal(folder, tools / "bin")
    uv, ours = [sys.executable, "-m", "uv"], f"jax-compat[setup] @ {install_from}"
    terminal.run(shlex.join([*uv, "venv", "--python", sys.executable, str(tools)]))
    terminal.run(shlex.join([*uv, "pip", "install", "--python", str(tools), ours, f"jax=={JAX}"]))

    (setup, shown), *later_steps = steps()
    setup += " " + shlex.join(["--jax", JAX, "--python", sys.executable])
    terminal.expect(setup, shown)
    shutil.rmtree(tools)  # the new environment must not depend on the one that made it
    check_the_environment(terminal, setup, install_from)

    for command, shown in later_steps:
        terminal.expect(command, shown)
        if command.startswith("jax-compat scan"):
            findings = json.loads(terminal.run(f"{command} --output-format=json"))["findings"]
            assert any(found["line"] == 7 and "xmap" in found["message"] for found in findings)
    commands = [command.split()[1] for command, _ in steps() if command.startswith("jax-")]
    assert commands == ["setup", "run", "verify", "scan", "fix", "port"]
