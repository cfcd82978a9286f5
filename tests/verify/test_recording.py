"""The stored format. `stored/version-1.jsonl` was written under the real JAX 0.3.17: keep it."""

import ast
import codecs
import sys
from pathlib import Path

import numpy as np
import pytest

from compat._commands.verify import recorder
from compat._commands.verify.errors import VerifyError
from compat._commands.verify.recording import read_recording

STORED = Path(__file__).parent / "stored/version-1.jsonl"
BYTES = STORED.read_bytes()


def read(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return read_recording(tmp_path / "file")


@pytest.mark.parametrize(
    "data",
    [BYTES, codecs.BOM_UTF8 + BYTES.replace(b"\n", b"\r\n") + b"\r\n"],
    ids=["as written", "resaved"],
)
def test_version_1_opens_whole(tmp_path, data):
    run = read(tmp_path, data)
    assert (run.jax, run.platform, run.devices, run.end) == ("0.3.17", "cpu", 4, "finished")
    kinds = ["pmap", "pmap", "soft_pmap", "xmap", "pjit", "jit", "grad"]
    assert [call.kind for call in run.calls] == kinds
    assert run.calls[1].results["result['low']"].type == "bfloat16[4,3]"
    np.testing.assert_array_equal(run.calls[2].results["result[1]"].sample, np.arange(8) * 1j)
    tiled = run.calls[5].results["result"]
    np.testing.assert_array_equal(tiled.sample, recorder.sample_positions(6000) % 3000)
    np.testing.assert_array_equal(tiled.range, [0, 2999])


def test_a_file_that_breaks_off_keeps_its_calls(tmp_path):
    run = read(tmp_path, BYTES[: BYTES.index(b'{"call": 3') + 20])
    assert (len(run.calls), run.end) == (2, "failed")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is not a jax-compat recording"),
        (b"\x80\x04pickle", "is not a jax-compat recording"),
        (BYTES.replace(b'"version": 1', b'"version": 2'), "version 2.* Upgrade"),
        (BYTES.replace(b'"base64": "', b'"base64": "!', 1), "line 2 of .* is damaged"),
        (BYTES.replace(b'"type": "<', b'"type": "O', 1), "line 2 of .* is damaged"),
        (BYTES.replace(b'"shape": [4', b'"shape": [5', 1), "does not fit its shape"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(tmp_path, data, words):
    with pytest.raises(VerifyError, match=words):
        read(tmp_path, data)


def test_the_recorder_needs_only_python_3_7_and_numpy():
    tree = ast.parse(Path(recorder.__file__).read_bytes(), feature_version=(3, 7))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
    assert modules - sys.stdlib_module_names == {"numpy"}
