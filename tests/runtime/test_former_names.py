"""What release 0.2.0 pickled still loads, though the modules that it names have moved."""

from pathlib import Path

import pytest

#: Commit 07ad2dc wrote this file.
STORED = Path(__file__).with_name("stored") / "objects.pickle"
LOAD = f"""
import pickle, compat
from compat.legacy import sharding_specs as specs

with open({str(STORED)!r}, "rb") as file:
    shape, loop, spec, warning, *same, _ = pickle.load(file)
assert shape == compat.NamedShape(3, i=2)
assert type(loop) is compat.SerialLoop and loop.length == 4
assert spec == specs.ShardingSpec([specs.Chunked([2])], [specs.ShardedAxis(0)])
assert type(warning) is compat.VaryingResultWarning and warning.args == ("y",)
names = "AUTO FROM_GDA xmap soft_pmap pmap pjit pdot grad Mesh GlobalDeviceArray PositionalSharding"
print(all(found is getattr(compat, name) for found, name in zip(same, names.split(), strict=True)))
"""


@pytest.mark.parametrize("how", ["python", "run", "run beside a folder called compat"])
def test_public_objects_load(how, python, run, write):
    if "folder" in how:
        write("compat/notes.txt", "")
    result = (python if how == "python" else run)(write("a.py", LOAD))
    assert result.stdout == "True\n", result.stderr
