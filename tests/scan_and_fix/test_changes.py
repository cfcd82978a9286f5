"""The signs of changed behaviour, and the code that the scanned tree defines itself."""

import json
from pathlib import Path

import pytest

from compat._catalog import CHANGES, Sign

OLD = "import jax, jax.numpy as jnp, numpy as np\njax.tree_multimap\n"


@pytest.fixture
def named(cli):
    def run(source):
        Path("old.py").write_text(source)
        findings = json.loads(cli("scan", "old.py", "--output-format", "json").out)["findings"]
        return {f["name"]: f["mend"] for f in findings if f["code"] in ("JC204", "JC205")}

    return run


@pytest.mark.parametrize(
    "line, expected",
    [
        ("jnp.take_along_axis(logits, labels, -1)", {"take-along-axis-clips": "runner"}),
        ("jnp.take(table, ids, mode='clip')", {}),
        ("jax.random.normal(key, (3,), jnp.bfloat16)", {"bfloat16-draws": "runner"}),
        ("jax.random.normal(key, (3,))", {}),
        ("jax.nn.softmax(x, where=mask)", {"masked-softmax": "runner"}),
        ("scores / jnp.sqrt(64)", {"weak-results": "person"}),
        ("scores / jnp.sqrt(64.0)", {}),
        ("x * np.float64(2)", {"numpy-promotion": "person"}),
        ("isinstance(x, (int, jnp.ndarray))", {"numpy-is-ndarray": "runner"}),
        ("def f(x: jnp.ndarray): pass", {}),
        ("jnp.arange(0, [4])", {"arange-of-sequences": "runner"}),
    ],
)
def test_sign_in_old_code(named, line, expected):
    assert named(OLD + line) == expected


SHARDING = """
import json
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
"""


@pytest.mark.parametrize(
    "line, expected",
    [
        ("isinstance(spec, (list, tuple))", {"spec-is-a-tuple": "runner"}),
        ("rows = P('a'); (None,) + rows", {"spec-is-a-tuple": "runner"}),
        ("json.dumps(x.sharding.spec)", {"spec-is-a-tuple": "runner"}),
        ("isinstance(spec, P), P(*spec, None), spec == P()", {}),
        ("RULES[x.sharding.spec]", {"spec-as-key": "person"}),
        ("spec = P(('a',)); spec[0]", {"spec-entries": "person"}),
        ("NamedSharding(mesh, P(('a',), None))", {}),
        ("NamedSharding(mesh, None)", {"sharding-of-none": "person"}),
        ("Mesh(devices, ('a', None))", {"mesh-axis-named-none": "person"}),
        ("class Own(P): pass", {"spec-subclasses": "person"}),
        ("jax.device_put_replicated(x, d).addressable_data(0)", {"pmap-shards": "runner"}),
        ("jax.jit(f)(x).addressable_data(0)", {}),
    ],
)
def test_sign_of_a_change_to_shardings(named, line, expected):
    assert named(OLD + SHARDING + line) == expected


def test_signs_of_the_helpers(named):
    assert "partitioning-callbacks" in named(OLD + "f.def_partition(partition, infer)")
    call = "from jax.experimental import multihost_utils\nmultihost_utils.process_allgather(x)"
    assert "allgather-in-one-process" in named(OLD + call)


def test_code_that_is_younger_than_the_change_has_no_finding(named):
    call = "jax.numpy.take(table, ids)\n"
    assert named("import jax\n" + call) == {}
    assert named("import jax\njax.clear_backends()\n" + call) == {}


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.name)
def test_sign_has_what_it_needs(change):
    assert change.functions or change.sign is Sign.NONE
    with_words = (Sign.WITH_WORD, Sign.WITHOUT_WORD, Sign.ATTRIBUTE, Sign.METHOD)
    assert bool(change.words) == (change.sign in with_words)


def tree(files):
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(source)


USER = "import flax.optim\nfrom flax import nn\nflax.optim.Adam()\n"


@pytest.mark.parametrize("root", [".", "src"])
def test_module_that_the_tree_defines_is_not_removed(cli, root):
    tree({f"{root}/flax/__init__.py": "", f"{root}/flax/optim/__init__.py": "", "a/b.py": USER})
    findings = json.loads(cli("scan", ".", "--output-format", "json").out)["findings"]
    assert [finding["name"] for finding in findings] == ["flax.nn"]


def test_folder_that_only_shares_a_name_hides_nothing(cli):
    user = "import jax, flax.optim\njax.tree_leaves\n"
    own = {"own/__init__.py": "", "own/flax/__init__.py": "", "own/flax/optim.py": ""}
    tree({"tests/jax/__init__.py": "", "tests/jax/test.py": user, **own})
    findings = json.loads(cli("scan", ".", "--output-format", "json").out)["findings"]
    assert [finding["name"] for finding in findings] == ["flax.optim", "jax.tree_leaves"]
