"""A warning that is still true after `fix` is still given by `scan`."""

from pathlib import Path

import pytest

SEED = "import jax\nkey = jax.random.PRNGKey(0)\n"


@pytest.mark.parametrize(
    ("old", "is_noted"),
    [
        ("from jax.experimental.maps import xmap\n", False),
        ("from jax.experimental.shard_map import shard_map\n", False),
        ("import jax\njax.soft_pmap(abs)\n", False),
        ("import jax\njax.tree_leaves(1)\n", True),
        ("from jax.experimental.pjit import pjit\npjit(abs, in_axis_resources=None)", True),
    ],
)
@pytest.mark.parametrize("seeded", ["old.py", "other.py"])
def test_the_random_stream(cli, old, is_noted, seeded):
    Path("old.py").write_text(old)
    with Path(seeded).open("a") as file:
        file.write("\n" + SEED)
    assert "JC201" in cli("scan", ".").out
    assert ("written for JAX" in cli("fix", "--diff", ".").out) == is_noted
    cli("fix", ".")
    fixed = Path(seeded).read_text()
    assert ("written for JAX" in fixed) == is_noted
    assert "JC201" in cli("scan", ".").out
    cli("fix", ".")
    assert Path(seeded).read_text() == fixed


def test_a_changed_behaviour(cli):
    Path("old.py").write_text("import jax\njax.tree_leaves(jax.numpy.take(1, 2))\n")
    cli("fix", "old.py")
    assert "take-clips" in cli("scan", "old.py").out
