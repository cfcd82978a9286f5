"""`jax-compat port` and `verify --ported`, on whole programs."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from compat._commands import main

PREAMBLE = """
import jax, jax.numpy as jnp, numpy as np
from jax.experimental.maps import Mesh, xmap
from compat import pmap
I, x = ["i", ...], np.arange(8.0)
def centre(x): return x - jax.lax.pmean(x, "i")
"""
WITHOUT_COMPAT = 'import sys; sys.modules["compat"] = sys.modules["_jax_compat"] = None\n'


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, both=out + err)

    return run


@pytest.fixture
def port(cli):
    def port(text, *options):
        Path("old.py").write_text(PREAMBLE + textwrap.dedent(text))
        return cli("port", "--output=ported.py", *options, "old.py")

    return port


def written():
    return re.findall(r"^def (\w+)\(fun, \w+=None", Path("ported.py").read_text(), re.M)


@pytest.mark.slow
def test_each_place_gets_one_checked_function(port):
    done = port(
        """
        with Mesh(np.array(jax.devices()), ("d",)):
            for _ in range(2):
                x = xmap(centre, I, I, axis_resources={"i": "d"}, donate_argnums=0)(x)
            scaled = lambda w: xmap(lambda row: w * row, I, I, axis_resources={"i": "d"})(x).sum()
            jax.jit(jax.grad(scaled))(2.0)
        nested = pmap(pmap(lambda v: v * jax.lax.psum(v, ("a", "b")), "b"), "a")
        while True:
            nested(np.random.rand(2, 3))
        """,
        "--calls=5",
    )
    assert done.code == 0, done.both
    assert written() == ["centre_xmap", "lambda_xmap", "lambda_pmap", "lambda_pmap_2"]
    assert "old.py:10: xmap(centre)\n  write: ported.centre_xmap(centre, mesh)" in done.out
    assert done.out.count("checked: the same results") == 4
    assert "Compilations: 3 in those calls" in done.out


@pytest.mark.slow
def test_what_differs_or_was_not_checked_is_reported_and_not_written(port):
    done = port("""
        import sys
        xmap(lambda x: x + ("jax_ported" in sys.modules), I, I)(x)
        jax.make_jaxpr(xmap(abs, I, I))(x)
        xmap(centre, I, I)(x)
        1 / 0
    """)
    assert (done.code, written()) == (1, ["centre_xmap"]), done.both
    assert "its port differs: result [" in done.out
    assert "only with abstract values" in done.out
    assert "checked: the same results" in done.out and "runner only" not in done.out
    assert "ZeroDivisionError" in done.err and "has failed under the runner" in done.out


def test_a_file_that_is_saved_during_the_run_stays(port, tmp_path):
    done = port(f"""
        xmap(centre, I, I)(x)
        open({str(tmp_path / "ported.py")!r}, "w").write("mine")
    """)
    assert done.code == 2 and "did not write it" in done.err
    assert Path("ported.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--output=old.py"], "old.py exists"),
        (["--output=."], "exists"),
        (["--output=absent/ported.py"], "absent is not a folder"),
        (["--write", "--output=a-b.py"], "cannot be imported"),
        (["--write", "--include=absent"], "cannot open 'absent'"),
        (["--diff", "--record=old.py"], "exists already"),
        ([], "give --write, --diff or --output"),
    ],
)
def test_bad_options_cost_no_run(cli, options, said):
    Path("old.py").write_text("open('ran', 'w')")
    done = cli("port", "--in-place", *options, "old.py")
    assert done.code == 2 and said in done.err and not Path("ran").exists()


MODEL = """\
import jax
import jax.numpy as jnp
from jax.experimental import PartitionSpec as P, maps
from jax.experimental.pjit import pjit

def make():
    assert maps.thread_resources.env.shape["d"] == jax.device_count()
    pick = lambda x, i: jnp.take(x, i) + jax.random.uniform(jax.random.PRNGKey(0))
    return pjit(pick, in_axis_resources=(P("d"), None), out_axis_resources=None)
"""
TRAIN = """\
import jax, numpy as np
from jax.experimental import maps
import model

with maps.mesh(np.array(jax.devices()), ("d",)):
    print(model.make()(np.arange(8.0), np.array([99, -1])))
first = jax.pmap(abs)(np.arange(4.0))[3]
print(first + jax.pmap(abs)(np.arange(2.0)))
"""


def test_a_project_is_edited_checked_and_then_verified_by_itself(cli):
    Path("model.py").write_bytes(MODEL.replace("\n", "\r\n").encode())
    Path("train.py").write_text(TRAIN)
    Path("sample.py").write_text(TRAIN)
    Path("unrelated.py").write_text("from jax import soft_pmap\n")
    done = cli("port", "--write", "--as=0.2.26", "--record=run", "--output-format=json", "train.py")
    report = json.loads(done.out)
    assert done.code == report["exit_code"] == 0, done.both
    assert {each["file"]: each["has_run"] for each in report["files"]} == {
        "train.py": True,
        "model.py": True,
        "sample.py": False,
    }
    assert report["left"] == [] and report["unedited_files"] == ["unrelated.py"]
    # Also on a JAX that still has the old pmap and random stream, which an upgrade takes away.
    assert {"pmap-rebuilt", "random-stream"} <= {each["patch"] for each in report["edited"]}
    assert "jax.pmap" not in Path("train.py").read_text()
    assert "jax_threefry_partitionable" in Path("ported.py").read_text()
    assert b"\n" not in Path("model.py").read_bytes().replace(b"\r\n", b"")
    counts = report["compilations"]
    assert counts["ported"]["in_calls"] <= counts["runner"]["in_calls"]

    command = [sys.executable, "-c", WITHOUT_COMPAT + "import train"]
    # JAX 0.2.12 draws 0.41845703 with that key.
    assert subprocess.check_output(command, text=True) == "[7.418457 7.418457]\n[3. 4.]\n"

    by_hand = (
        Path("train.py")
        .read_text()
        .replace("ported.pmap(abs)(np.arange(2", "jax.jit(abs)(np.arange(2")
    )
    Path("train.py").write_text(by_hand + "import compat\n")
    done = cli("verify", "--ported", "--against=run", "train.py")
    assert done.code == 1 and "3 of 3 calls" in done.out, done.both
    assert "No module named 'compat'" in done.out


@pytest.mark.slow
def test_a_program_that_needs_no_other_helper_keeps_its_random_numbers(cli):
    Path("old.py").write_text(
        "import jax\nprint(jax.jit(jax.random.uniform)(jax.random.PRNGKey(0)))\n"
    )
    done = cli("port", "--write", "old.py")
    assert done.code == 0, done.both
    command = [sys.executable, "-c", WITHOUT_COMPAT + "import old"]
    assert subprocess.check_output(command, text=True) == "0.41845703\n"  # as JAX 0.2.12 draws


def test_a_package_of_the_modules_name_is_refused(cli):
    Path("ported").mkdir()
    Path("ported/__init__.py").touch()
    Path("old.py").write_text(PREAMBLE + "xmap(centre, I, I)(x)")
    done = cli("port", "--write", "old.py")
    assert done.code == 2 and "also means ported/__init__.py" in done.err
    assert not Path("ported.py").exists()


@pytest.mark.slow
def test_a_notebook_is_previewed(cli):
    cells = [
        "%pip install nothing\n" + PREAMBLE,
        "jnp.take(xmap(centre, I, I)(x), 9).block_until_ready()",
    ]
    cells = [{"cell_type": "code", "source": source} for source in cells]
    Path("old.ipynb").write_text(before := json.dumps({"cells": cells}))
    done = cli("port", "--diff", "--as=0.3.1", "old.ipynb")
    assert done.code == 0, done.both
    assert "+++ old.ipynb:cell 2\n" in done.out and "\n+ported.take(xmap(" in done.out
    assert "after the last compared call, at old.ipynb:cell 2:1\n" in done.err
    assert "+++ ported.py" in done.out and "take-clips  old.ipynb:cell 2:1" in done.err
    assert Path("old.ipynb").read_text() == before and not Path("ported.py").exists()
