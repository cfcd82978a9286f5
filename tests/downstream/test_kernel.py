"""The kernel of `setup --kernel`, with real packages and a real Jupyter client."""

import subprocess
import sys

import nbclient
import nbformat
import pytest

CELLS = [
    '!pip install -q "jax==0.3.17" optax==0.1.3',
    "import jax, optax\nfrom jax.experimental.maps import xmap",
    "print(optax.__version__, jax.random.split(jax.random.PRNGKey(0))[0, 0])",
]
#: What JAX 0.3.17 draws there.
OLD_DRAW = 4146024105


@pytest.mark.timeout(600)
def test_an_old_notebook_runs_in_its_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    (folder := tmp_path / "old").mkdir()
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    nbformat.write(notebook, folder / "old.ipynb")
    subprocess.run([sys.executable, "-m", "compat", "setup", folder, "--kernel"], check=True)
    nbclient.NotebookClient(notebook, kernel_name="jax-compat-old").execute()
    assert "pip skips" in notebook.cells[0].outputs[0].text
    assert notebook.cells[2].outputs[0].text == f"0.1.3 {OLD_DRAW}\n"
