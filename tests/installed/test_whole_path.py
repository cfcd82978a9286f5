"""Every command in turn, as a user gets them. It downloads packages, and needs `--install-from`."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "verify/stored"
JAX = importlib.metadata.version("jax")
#: The last two are too old for our own commands.
REQUIREMENTS = "jax==0.3.17\neinops==0.4.1\npackaging==21.3\npathspec==0.9.0\n"
TRAIN = """\
import einops, jax, numpy as np
from jax.experimental.maps import xmap

def centre(x):
    return x - jax.lax.pmean(x, "i")

if __name__ == "__main__":
    print(einops.__version__, xmap(centre, ["i"], ["i"])(np.arange(4.0)).tolist())
"""
CENTRED = "[-1.5, -0.5, 0.5, 1.5]"
DRAW = "import jax; print(jax.random.split(jax.random.PRNGKey(0))[0, 0], jax.device_count())"
PARENT = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {DRAW!r}])"
#: What JAX 0.3.17 draws there.
OLD_DRAW = 4146024105
PORTED = """\
import sys; sys.modules["compat"] = sys.modules["_jax_compat"] = None
import numpy as np, ported, jax
print(ported.centre_xmap(lambda x: x - jax.lax.pmean(x, "i"))(np.arange(4.0)).tolist())
"""


@pytest.fixture
def shell(tmp_path):
    """Runs a command in the old repository, and gives what it printed."""
    folder = tmp_path / "old repo"
    shutil.copytree(STORED, folder)
    files = {"requirements.txt": REQUIREMENTS, "train.py": TRAIN, "parent.py": PARENT}
    for name, text in files.items():
        (folder / name).write_text(text)
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "XLA_"))}

    def shell(*command, code=0):
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    shell.folder = folder
    return shell


@pytest.mark.timeout(600)
def test_from_install_to_port(install_from, shell, tmp_path):
    uv, tools = [sys.executable, "-m", "uv"], tmp_path / "tools"
    shell(*uv, "venv", "--python", sys.executable, tools)
    shell(*uv, "pip", "install", "--python", tools, f"jax-compat[setup] @ {install_from}",
          f"jax=={JAX}")  # fmt: skip
    setup = "setup", "--jax", JAX, "--python", sys.executable, "--date", "2022-09-01"
    assert "Written for JAX 0.3.17" in shell(tools / "bin/jax-compat", *setup)
    shutil.rmtree(tools)
    ours, python = ".venv/bin/jax-compat", ".venv/bin/python"

    listed = shell.folder / "requirements-jax-compat.txt"
    first_list = listed.read_text()
    assert f"jax-compat @ {install_from}" in first_list
    shell(ours, *setup, "--replace")
    assert listed.read_text() == first_list

    assert shell(ours, "run", "train.py") == f"0.4.1 {CENTRED}\n"
    assert shell(ours, "run", "--devices", "3", "parent.py") == f"{OLD_DRAW} 3\n"

    against = "--against", "version-1.jsonl", "--calls", "6"
    assert "6 of 6 calls and 24 of 24 values agree" in shell(ours, "verify", *against, "program.py")

    report = json.loads(shell(ours, "scan", "--output-format=json", "train.py", code=1))
    assert any(found["line"] == 2 and "xmap" in found["message"] for found in report["findings"])
    shell(ours, "fix", "train.py")
    assert re.search("^from compat import xmap$", (shell.folder / "train.py").read_text(), re.M)
    assert shell(python, "train.py") == f"0.4.1 {CENTRED}\n"

    assert "Ported 1 of 1" in shell(ours, "port", "--output", "ported.py", "train.py")
    assert shell(python, "-c", PORTED) == f"{CENTRED}\n"
