"""The signs of changed behaviour, and the code that the scanned tree defines itself."""

import json
from pathlib import Path

import pytest

from compat._moves import CHANGES, Sign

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


def test_code_that_is_younger_than_the_change_has_no_finding(named):
    call = "jax.numpy.take(table, ids)\n"
    assert named("import jax\n" + call) == {}
    assert named("import jax\njax.clear_backends()\n" + call) == {}


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.name)
def test_sign_has_what_it_needs(change):
    assert change.functions or change.sign is Sign.NONE
    assert bool(change.words) == (change.sign in (Sign.WITH_WORD, Sign.WITHOUT_WORD))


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
