"""An old notebook runs, and its `pip install` cells leave JAX alone."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from urllib.request import urlopen

import pytest
from setup.index import notebook

from compat._commands import main
from compat._commands.setup import kernel

#: A cell, and the command that the shell gets for it.
CELLS = {
    '!pip install -q "jax[tpu]==0.3.17" flax==0.5.3 jaxlib': "pip install -q flax==0.5.3",
    "!pip install -U jax==0.2.12 -f https://example.org/jax.html && ls": "cd . && ls",
    "!python3 -m pip uninstall -y jax jaxlib": "cd .",
    "!pip install git+https://example.org/jax.git jaxopt > log": "pip install jaxopt > log",
    "%pip install jax>=0.2 optax": f"{sys.executable} -m pip install optax",
    "%pip install jax==0.2.12": "",
    "%uv pip install jaxlib==0.4.30 optax": f"{sys.executable} -m uv pip install optax",
    "old = 'jaxlib==0.4.30'\n!pip install {old} optax": "pip install optax",
    "def f(old):\n  !pip install $old optax\nf('jax')": "pip install optax",
    "!pip install jax-md jaxtyping": "pip install jax-md jaxtyping",
}


def test_pip_cells_skip_jax(tmp_path, monkeypatch, capsys):
    ipython = pytest.importorskip("IPython")
    pytest.importorskip("pip")
    from compat._runtime import notebooks

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    monkeypatch.delenv("PIP_CONSTRAINT", raising=False)
    monkeypatch.delenv("UV_CONSTRAINT", raising=False)
    shell, commands = ipython.InteractiveShell(), []
    shell.system = commands.append
    notebooks.guard_jax(shell)
    try:
        assert os.environ["PIP_CONSTRAINT"] == os.environ["UV_CONSTRAINT"]
        with urlopen(os.environ["PIP_CONSTRAINT"]) as file:
            pins = file.read().decode().split()
        assert {f"{name}=={version(name)}" for name in ("jax", "jaxlib")} <= {*pins}
        for cell, expected in CELLS.items():
            commands.clear()
            shell.run_cell(cell).raise_error()
            assert "".join(commands).split() == expected.split()
        (tmp_path / "a.txt").write_text("jax==0.2.12  # old\neinops")
        shell.run_cell(f"!pip install -r {tmp_path}/a.txt").raise_error()
        assert Path(shlex.split(commands[-1])[-1]).read_text() == "einops"
    finally:
        notebooks.release_jax(shell)
    assert capsys.readouterr().err.count(f"JAX {version('jax')} stays") == len(CELLS)
    assert "PIP_CONSTRAINT" not in os.environ


def test_run_takes_a_notebook_and_stops_at_its_first_error(tmp_path):
    pytest.importorskip("IPython")
    cells = [
        "!pip install jax==0.2.12",
        "import beside\n%time print(beside.A)",
        "import shutil; print(shutil.which('python'))",
        "1 / 0",
        "print(77)",
    ]
    (tmp_path / "old.ipynb").write_bytes(notebook(*cells))
    (tmp_path / "beside.py").write_text("A = 42")
    command = [sys.executable, "-m", "compat", "run", tmp_path / "old.ipynb"]
    variables = {**os.environ, "IPYTHONDIR": str(tmp_path), "PIP_NO_INDEX": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert done.returncode == 1 and "42" in lines and "77" not in lines
    if sys.prefix != sys.base_prefix:
        assert str(Path(sys.executable).with_name("python")) in lines
    assert "ZeroDivisionError" in done.stdout and "pip skips jax==0.2.12" in done.stderr


def test_a_kernel_replaces_only_its_own_or_one_that_is_gone(tmp_path):
    def name(other):
        return kernel.names_for(tmp_path / "Work", __file__, {"jax-compat-work": other})[0]

    assert name(__file__) == name(str(tmp_path / "gone")) == "jax-compat-work"
    assert name(sys.executable).startswith("jax-compat-work-")


def test_scan_suggests_the_release_that_a_notebook_installs(tmp_path, capsys):
    cells = ['!pip install "jax[tpu]==0.2.21"', "from jax.experimental.maps import xmap"]
    (tmp_path / "old.ipynb").write_bytes(notebook(*cells))
    main(["scan", str(tmp_path), "--output-format=json"])
    assert json.loads(capsys.readouterr().out)["releases"]["suggested_as"] == "0.2.21"
