"""`scan` flags the uses of pmap whose meaning changed, and `fix` leaves the others alone."""

from pathlib import Path

import pytest

from compat._commands.scan_and_fix.analysis import analyse
from compat._commands.scan_and_fix.rules import Selection

IMPORTS = "import jax\nfrom functools import partial\n"
CHANGED = [
    ("f = jax.pmap(jax.pmap(g))", 2),
    ("f = jax.pmap(jax.vmap(jax.pmap(g, 'j')), 'i')\nh = jax.pmap(g)", 2),
    ("inner = jax.pmap(g)\nouter = jax.pmap(lambda x: inner(x) + 1)", 2),
    ("@jax.pmap\ndef inner(x): ...\n@partial(jax.pmap, axis_name='i')\ndef f(x): inner(x)", 2),
    ("@jax.pmap\n@jax.pmap\ndef f(x): ...", 2),
    ("@jax.jit\ndef f(x): return jax.pmap(g)(x[:2]), jax.pmap(g)(x)", 2),
    ("f = jax.pmap(g, 'i', devices)", 1),
]
UNCHANGED = [
    "f = jax.pmap(g, 'i', in_axes=(0, None))",
    "def step(x): ...\nstep = jax.pmap(step)",
    "def a(f): f = jax.pmap(f)\ndef b(f): f = jax.pmap(f)",
    "w = jax.pmap(init)(keys)\nf = jax.pmap(lambda x: x + w)",
    "f = jax.jit(jax.pmap(g))",
    "f = jax.pmap(jax.vmap(g))\nh = jax.pmap(g)\nh(f(x))",
]
ROWS = [
    "jax.pmap(g)(x)[0]",
    "step = jax.pmap(g)\nstate, loss = step(x)\nprint(loss[0])",
    "@jax.pmap\ndef step(x): ...\nstate = step(x)\njax.tree.map(lambda x: x[0], state)",
]


def analysed(source):
    analysis, fixed = analyse(Path("a.py"), (IMPORTS + source).encode(), Selection(), rewrite=True)
    rows = [found for found in analysis.suspicions.findings if found.name == "pmap-results"]
    return analysis.findings, rows, fixed.decode()


@pytest.mark.parametrize(("source", "count"), CHANGED)
def test_a_use_that_fails_today_is_rewritten(source, count):
    findings, _, fixed = analysed(source)
    assert [finding.replacement for finding in findings] == ["compat.pmap"] * count
    assert "compat" in fixed
    assert fixed.count("jax.pmap") == source.count("jax.pmap") - count


@pytest.mark.parametrize("source", UNCHANGED)
def test_any_other_use_is_left_alone(source):
    assert analysed(source) == ([], [], IMPORTS + source)


@pytest.mark.parametrize("source", ROWS)
def test_taking_a_row_is_flagged_but_not_rewritten(source):
    findings, rows, fixed = analysed(source)
    assert (findings, len(rows), fixed) == ([], 1, IMPORTS + source)
