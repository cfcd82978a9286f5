"""`scan` reports the old shard_map, whose import still works, and `fix` rewrites it."""

from pathlib import Path

import pytest

IMPORT = "from jax.experimental.shard_map import shard_map\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (IMPORT, "from compat import shard_map\n"),
        (
            IMPORT + "shard_map(f, m, a, b, auto=c)\n",
            "from compat import shard_map\nshard_map(f, m, a, b, auto=c)\n",
        ),
        (
            "from jax.experimental.shard_map import shard_map as smap\n",
            "from compat import shard_map as smap\n",
        ),
        (
            "from jax.experimental.shard_map import pbroadcast\n",
            "from compat.legacy.replication import pbroadcast\n",
        ),
    ],
)
def test_an_import_is_rewritten(old, new, fixed, scanned):
    assert scanned(old)[0] == (1, "JC102", "fix")
    assert fixed(old) == new


@pytest.mark.parametrize(
    "use",
    [
        "from jax.experimental import shard_map\nshard_map.shard_map(f, m, a, b)\n",
        "import jax.experimental.shard_map as s\ns.shard_map(f, m, a, b)\n",
        "import jax\njax.experimental.shard_map.shard_map(f, m, a, b)\n",
    ],
)
def test_a_use_through_the_module_is_rewritten(use, fixed):
    assert fixed(use).endswith("\ncompat.shard_map(f, m, a, b)\n")


def test_the_finding_says_what_changed_and_suggests_a_release(cli):
    Path("old.py").write_text(IMPORT)
    printed = cli("scan", "old.py").out
    assert "silently summed over the devices" in printed
    assert "fits JAX 0.4.3 to 0.5.3. Try: jax-compat run --as 0.4.30" in printed


def test_code_for_the_new_meaning_keeps_it(fixed):
    source = IMPORT + "from jax import lax\nshard_map(lambda x: lax.pvary(x, 'd'), m, a, b)\n"
    assert fixed(source) == source
    assert "shard_map_with_auto(" in fixed(source.replace("b)", "b, auto=c)"))


def test_the_given_release_decides(fixed):
    assert fixed(IMPORT, "--as", "0.6.2") == IMPORT
    assert fixed(IMPORT + "import jax\njax.lax.pvary\n", "--as", "0.5.3").startswith("from compat")


def test_a_change_is_listed_once_the_age_of_the_code_is_given(cli, scanned):
    source = "from jax.experimental import multihost_utils\nmultihost_utils.process_allgather(x)\n"
    assert scanned(source) == []
    assert "Not listed: " in cli("scan", "old.py").out
    assert (2, "JC204", "runner") in scanned(source, "--as", "0.4.30")
    assert scanned(source, "--as", "0.12.2") == []


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("try:\n    from jax import shard_map\nexcept ImportError:\n    " + IMPORT, 2),
        (IMPORT + "import jax\nshard_map = getattr(jax, 'shard_map', shard_map)\n", 3),
        (
            "import jax\nif hasattr(jax, 'shard_map'):\n    f = jax.shard_map\nelse:\n    "
            + IMPORT,
            2,
        ),
    ],
)
def test_a_choice_between_the_two_is_reported_before_and_after_fix(source, line, scanned, fixed):
    assert (line, "JC106", "person") in scanned(source)
    assert "person" in [mend for _, _, mend in scanned(fixed(source))]
    assert scanned(source, "--as", "0.7.2") == []


def test_an_import_by_a_string_is_reported(scanned):
    source = "import importlib\nimportlib.import_module('jax.experimental.shard_map')\n"
    assert scanned(source) == [(2, "JC106", "runner")]
