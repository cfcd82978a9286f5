"""Levanter's tests of its xmap wrappers, and its two toy examples."""

import ast
import math
import runpy
import sys

import numpy as np
from support import CHECKOUT, run_pytest

sys.path.insert(0, str(CHECKOUT / "src"))
run_pytest("tests/test_named_axes.py", expected_passes=8)

weights = runpy.run_path(str(CHECKOUT / "examples/toy_pjit.py"))["w1"]
assert weights.sharding.shard_shape(weights.shape) == (784 // 8, 512)

# The last `with` block of toy_xmap.py makes one call, which asks for 80 GB.
file = CHECKOUT / "examples/toy_xmap.py"
program = ast.parse(file.read_text())
program.body.remove([node for node in program.body if isinstance(node, ast.With)][-1])
toy = {"__name__": "toy_xmap"}
exec(compile(program, file, "exec"), toy)
with toy["Mesh"](toy["xy_devices"], ("x", "y")):
    loss = toy["loss"](toy["w1"], toy["w2"], toy["images"], toy["labels"])
np.testing.assert_allclose(loss, math.log(10), rtol=1e-5)  # zero weights, ten classes
