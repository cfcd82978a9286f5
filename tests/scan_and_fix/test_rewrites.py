"""Before and after. The pairs are in rewrites.txt."""

import shutil
import subprocess
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("rewrites.txt").read_text(encoding="utf-8").split("### ")[1:]
PAIRS = [
    pytest.param(*(body.rstrip("\n") + "\n").split("---\n"), id=title)
    for title, body in (case.split("\n", 1) for case in CASES)
]

NOT_OLD = [
    "import jax\ndef f(jax):\n    return jax.tree_map",
    "import jax\nf = lambda jax: jax.tree_map",
    "import jax\n[jax.tree_map for jax in things]",
    "import jax\ndef f():\n    jax.tree_map\n    jax = other",
    "import jax\nwith thing() as jax:\n    jax.tree_map",
    "import mine as jax\njax.tree_map",
    "from . import jax\njax.tree_map",
    "from .jax.experimental import maps",
    "import jax\nself.jax.tree_map, 'jax.tree_map'  # jax.tree_map",
    "from t5x.partitioning import pjit\npjit(f, in_axis_resources=None)",
    "import jax\njax.config.update('jax_enable_x64', True)\nmine.update('jax_array', True)",
    "from jax import config\nfrom jax.experimental import multihost_utils",
    "import multiprocessing.pool\nmultiprocessing.pool.ThreadPool(), multiprocessing.Pool()",
    "import unittest\nfrom unittest import mock\nunittest.mock.patch('mine.f'), mock.ANY",
    "from optax import OptState\ndef f(state: OptState): ...",
    "import optax\noptax.adam(1)\nstate[0] = opt_state[0]\nopt_states[0] = opt_state",
    "import optax\noptax.adam(1)\nopt_state = list(opt_state)\nopt_state[0] = fresh",
    "import optax\noptax.adam(1)\nopt_state[1].hyperparams['learning_rate'] = 0",
    "import jax, torch\ntorch.device(), x.device, x.split(), text.tile",
    "import jax\njax.numpy.unique_all(x).indices",
    "import jax\njax.random.PRNGKey(0), jax.process_count()",
]

COPES = [
    "try:\n    from jax.sharding import Mesh\nexcept ImportError:\n"
    "    from jax.experimental.maps import Mesh\nMesh(devices, names)",
    "try:\n    from jax.experimental.maps import Mesh\nexcept ImportError:\n"
    "    from jax.sharding import Mesh",
    "import jax\ntry:\n    f = jax.tree_map\nexcept AttributeError:\n    f = jax.tree.map",
    "import jax\nf = jax.tree_map if hasattr(jax, 'tree_map') else jax.tree.map",
    "import jax\njax.tree.map if hasattr(jax, 'tree') and hasattr(jax, 'jit') else jax.tree_map",
    "import jax\nf = getattr(jax, 'tree_map', None) or jax.tree.map",
    "import jax\nf = getattr(jax, 'tree_map', jax.tree.map)",
    "import jax\nif jax.__version_info__ < (0, 4):\n    jax.config.update('jax_array', True)",
    "import jax\nhasattr(jax, 'pxla') and isinstance(x, jax.pxla.ShardedDeviceArray)",
]

CANNOT_BE_REWRITTEN = [
    ("import jax\nx.device_buffer", "JC104", "runner"),
    ("import jax\nx.device().id", "JC104", "runner"),
    ("import jax.numpy as jnp\nx = jnp.ones(4); x.split(2)", "JC104", "runner"),
    ("from jax.sharding import PartitionSpec as P\nP('x') == ('x',)", "JC104", "runner"),
    ("import jax\njax.lax.dot(x, y, p, *more)", "JC107", "runner"),
    ("import jax\njax.numpy.where(c, y=1, x=2)", "JC107", "runner"),
    ("import jax\njax.numpy.linalg.norm([3, 4])", "JC107", "runner"),
    ("import jax\njax.numpy.sort(x, kind=next(kinds))", "JC103", "runner"),
    ("import jax\njax.mask(f)", "JC102", "person"),
    ("import jax\njax.experimental.maps.never_existed", "JC102", "person"),
    ("import jax\njax.tree_map = logged; jax.tree_map(f, x)", "JC106", "person"),
    ("import jax\nif hasattr(jax, 'soft_pmap'): go()", "JC106", "runner"),
    ("import importlib\nimportlib.import_module('jax.experimental.maps')", "JC106", "runner"),
    ("from unittest import mock\nmock.patch('jax.tree_map')", "JC106", "runner"),
    ("import jax\n(jax  # why\n .tree_leaves)", "JC102", "runner"),
    (
        "import jax.numpy as np\ndef f(): np.clip(x, a_min=0)\nif cpu: import numpy as np",
        "JC103",
        "runner",
    ),
]


@pytest.mark.parametrize(("before", "after"), PAIRS)
def test_rewrite(fixed, before, after):
    assert fixed(before) == after


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize(("before", "after"), PAIRS)
def test_rewrite_keeps_line_ends(fixed, before, after, newline):
    assert fixed(before.replace("\n", newline)) == after.replace("\n", newline)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git to apply the diff")
@pytest.mark.parametrize("ending", ["\n", ""])
@pytest.mark.parametrize(("before", "after"), PAIRS)
def test_diff_applies(cli, before, after, ending):
    path = Path("old.py")
    path.write_text(before.rstrip("\n") + ending, encoding="utf-8")
    result = cli("fix", "--diff", "old.py")
    subprocess.run(["git", "apply", "-p0"], input=result.out.encode(), check=True)
    assert (result.code, path.read_text(encoding="utf-8")) == (1, after.rstrip("\n") + ending)


@pytest.mark.parametrize("source", NOT_OLD + COPES)
def test_nothing_to_report_or_change(fixed, scanned, source):
    assert scanned(source) == []
    assert fixed(source) == source


@pytest.mark.parametrize("source", COPES)
def test_code_that_copes_is_listed_on_request(scanned, source):
    assert {code for _, code, _ in scanned(source, "--select", "JC")} == {"JC401"}


@pytest.mark.parametrize(("source", "code", "mend"), CANNOT_BE_REWRITTEN)
def test_reported_and_left_alone(cli, fixed, scanned, source, code, mend):
    assert scanned(source) == [(2, code, mend)]
    assert fixed(source) == source
    result = cli("fix", "old.py")
    assert result.code == 1
    assert "old.py:2:" in result.out
