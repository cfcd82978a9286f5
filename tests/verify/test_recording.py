"""The format. The recordings in `stored` were written under real old releases: keep them."""

import ast
import codecs
import collections
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from compat._commands.verify.errors import VerifyError
from compat._commands.verify.recording import read_recording
from compat._commands.verify.standalone import recorder_source

STORED = Path(__file__).parent / "stored/version-1.jsonl"
BYTES = STORED.read_bytes()
VERSION_2 = STORED.with_name("differing.recording").read_bytes()


def read(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return read_recording(tmp_path / "file", check_data=True)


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
    low = run.calls[1].results["result['low']"]
    assert (low.dtype.name, low.shape) == ("bfloat16", (4, 3))
    np.testing.assert_array_equal(run.calls[2].results["result[1]"].whole(), np.arange(8) * 1j)
    tiled = run.calls[5].results["result"]
    np.testing.assert_array_equal(tiled.part("sample"), tiled.sample_positions() % 3000)
    np.testing.assert_array_equal(tiled.part("range"), [0, 2999])


def test_version_2_has_whole_values_and_equal_copies_once(tmp_path):
    run = read(tmp_path, VERSION_2)
    assert (run.jax, run.devices, run.end) == ("0.3.17", 8, "finished")
    assert [call.kind for call in run.calls] == ["pmap", "jit", "scan"]
    table = np.stack([np.random.RandomState(0).randn(300, 4).astype("float32")] * 8)
    np.testing.assert_array_equal(run.calls[0].inputs["args[0]"].whole(), table)
    assert len(VERSION_2) < table.nbytes


@pytest.mark.parametrize("spec", [P("x"), P(None, ("y", "x")), P("y", None, "x"), P()], ids=str)
def test_a_sharded_array_is_read_whole(record, spec):
    mesh = Mesh(np.reshape(jax.devices(), (2, 4)), ("x", "y"))
    whole = np.arange(64 * 64 * 20, dtype="float32").reshape(64, 64, 20)
    sharded = jax.device_put(whole, NamedSharding(mesh, spec))
    (call,) = record(lambda call: call(lambda: sharded)).calls
    np.testing.assert_array_equal(call.results["result"].whole(), whole)


def test_leaves_have_paths_and_static_arguments_are_passed_over(record):
    State = collections.namedtuple("State", "count params")
    state = State(1, {"b": [np.ones(2), None], "a": jax.random.key(0)})
    (call,) = record(lambda call: call(lambda *_: None, state, "text", print)).calls
    assert [*call.inputs] == ["args[0].count", "args[0].params['a']", "args[0].params['b'][0]"]


def test_a_file_that_breaks_off_keeps_its_calls(tmp_path):
    run = read(tmp_path, BYTES[: BYTES.index(b'{"call": 3') + 20])
    assert (len(run.calls), run.end) == (2, "failed")
    for cut in (-5, 20):  # within an array's bytes, and within a line
        run = read(tmp_path, VERSION_2[: VERSION_2.index(b'{"call": 3') + cut])
        assert (len(run.calls), run.end) == (2, "failed")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is not a jax-compat recording"),
        (b"\x80\x04pickle", "is not a jax-compat recording"),
        (BYTES.replace(b'"version": 1', b'"version": 3'), "version 3.* Upgrade"),
        (VERSION_2[:2000] + b"four" + VERSION_2[2004:], "does not match its checksum"),
        (VERSION_2.replace(b'"float32"', b'"object"', 1), "no type of number"),
        (BYTES.replace(b'"base64": "', b'"base64": "!', 1), "line 2 of .* is damaged"),
        (BYTES.replace(b'"type": "<', b'"type": "O', 1), "line 2 of .* is damaged"),
        (BYTES.replace(b'"shape": [4', b'"shape": [5', 1), "does not fit its shape"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(tmp_path, data, words):
    with pytest.raises(VerifyError, match=words):
        read(tmp_path, data)


def test_the_recorder_needs_only_python_3_7_and_numpy():
    tree = ast.parse(recorder_source(), feature_version=(3, 7))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
    assert modules - sys.stdlib_module_names == {"numpy", "jax"}
    kinds = ast.FunctionDef | ast.ClassDef | ast.Assign
    tops = (node for node in tree.body if isinstance(node, kinds))
    names = [getattr(node, "name", None) or ast.unparse(node.targets[0]) for node in tops]
    assert len(names) == len(set(names))  # its modules share one namespace
