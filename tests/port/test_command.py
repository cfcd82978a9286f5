"""`jax-compat port`, on whole programs."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from compat._commands import main

PREAMBLE = """
import jax, jax.numpy as jnp, numpy as np
from jax.experimental.maps import Mesh, xmap
from compat import pmap
I, x = ["i", ...], np.arange(8.0)
def centre(x): return x - jax.lax.pmean(x, "i")
"""
WITHOUT_COMPAT = """
import sys; sys.modules["compat"] = None
import jax, numpy as np, ported
centre = lambda x: x - jax.lax.pmean(x, "i")
np.testing.assert_allclose(ported.centre_xmap(centre)(np.arange(8.0)), np.arange(8.0) - 3.5)
"""


@pytest.fixture
def port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def port(text, *options):
        Path("old.py").write_text(PREAMBLE + textwrap.dedent(text))
        command = ["-m", "compat", "port", "--devices=8", "--output=ported.py", *options, "old.py"]
        result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr

    return port


def written():
    return re.findall(r"^def (\w+)", Path("ported.py").read_text(), re.M)


def test_each_place_gets_one_checked_function(port):
    code, printed = port(
        """
        with Mesh(np.array(jax.devices()), ("d",)):
            for _ in range(2):
                x = xmap(centre, I, I, axis_resources={"i": "d"}, donate_argnums=0)(x)
            scaled = lambda w: xmap(lambda row: w * row, I, I, axis_resources={"i": "d"})(x).sum()
            jax.jit(jax.grad(scaled))(2.0)
        nested = pmap(pmap(lambda v: v * jax.lax.psum(v, ("a", "b")), "b"), "a")
        import io, sys; sys.stdout = io.StringIO()
        while True:
            nested(np.arange(6.0).reshape(2, 3))
        """,
        "--calls=5",
    )
    assert code == 0, printed
    assert written() == ["centre_xmap", "lambda_xmap", "lambda_pmap", "lambda_pmap_2"]
    assert re.search(
        r"old.py:10: xmap\(centre\)\n  write: ported.centre_xmap\(centre, mesh\)", printed
    )
    assert len(re.findall(r"the same results, in .* ms against jax-compat's", printed)) == 4
    assert "checked within jit(" in printed
    subprocess.run([sys.executable, "-c", WITHOUT_COMPAT], check=True)


def test_what_differs_or_has_no_form_is_reported_and_not_written(port):
    code, printed = port("""
        traces = iter(range(9))
        xmap(lambda x: x + next(traces), I, I)(x)
        xmap(lambda x: jax.lax.pdot(x, x, "i"), I, {})(x)
        jax.make_jaxpr(xmap(abs, I, I))(x)
        jax.vmap(xmap(centre, I, I), 1)(x.reshape(4, 2))
    """)
    assert (code, written()) == (1, ["centre_xmap"])
    assert "its port differs: result [" in printed
    assert re.search(r"old.py:10 has a `pdot`", printed)
    assert "only with abstract values" in printed


def test_a_failing_program_keeps_what_came_before_and_an_edited_file_stays(port, capsys):
    code, printed = port("xmap(centre, I, I)(x); 1 / 0")
    assert (code, written()) == (2, ["centre_xmap"]) and "ZeroDivisionError" in printed
    assert "no map that needs a port" in port("")[1]
    edited = Path("ported.py").read_text() + "# mine\n"
    Path("ported.py").write_text(edited)
    for output in ("ported.py", "old.py", ".", "absent/ported.py"):
        with pytest.raises(SystemExit) as stop:
            main(["port", "--output", output, "old.py"])
        assert stop.value.code == 2 and output.partition("/")[0] in capsys.readouterr().err
    assert Path("ported.py").read_text() == edited


def test_a_shard_map_is_reported_as_not_ported(port):
    code, printed = port(
        """
        from compat import PartitionSpec as P, shard_map
        jax.jit(shard_map(centre, Mesh(jax.devices(), "i"), P("i"), P("i")))(x)
        """
    )
    assert code == 1
    assert "shard_map(centre)\n  not ported" in printed
