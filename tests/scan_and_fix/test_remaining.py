"""The optional rule that lists the uses of `compat`."""

SOURCE = """import jax, compat.legacy as old
from compat import maps, pjit
from . import compat
f = maps.xmap(jax.jit(g), [], []).lower(old.tree_map(abs, compat.own))
def shadowing(pjit): return pjit(g)
pjit(g)  # jax-compat: ignore[JC501]
"""


def test_each_import_and_use_is_listed(scanned):
    assert scanned(SOURCE, "--select", "JC501") == [(n, "JC501", "person") for n in (1, 2, 2, 4, 4)]


def test_it_has_to_be_asked_for(scanned):
    assert scanned(SOURCE) == scanned(SOURCE, "--select", "JC") == []
