"""Runs every example of MIGRATION.md, and checks its error texts and its figures."""

import re
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest

import compat

GUIDE = (Path(__file__).parents[2] / "MIGRATION.md").read_text(encoding="utf-8")
SNIPPET = re.compile(r"```python\n(# (\w+)\n.*?)```", re.S)
INTRODUCTION, *PARTS = GUIDE.split("\n### ")
SECTIONS = {part.partition("\n")[0].strip("`"): part for part in PARTS if SNIPPET.search(part)}
ERRORS = [title for title in SECTIONS if "Error: " in title]


def snippets(text, *forms):
    return [code for code, form in SNIPPET.findall(text) if form in forms]


def run(code):
    namespace = {}
    exec(snippets(INTRODUCTION, "shared")[0] + code, namespace)
    return namespace


def test_no_example_is_left_out():
    known = [snippets(section, "old", "compat", "native") for section in SECTIONS.values()]
    assert 1 + sum(map(len, known)) == GUIDE.count("```python")


@pytest.mark.parametrize("title", SECTIONS)
def test_forms_agree(title):
    (old,) = snippets(SECTIONS[title], "old")
    with compat.install():
        expected = run(old)["result"]
    assert snippets(SECTIONS[title], "native")
    for code in snippets(SECTIONS[title], "compat", "native"):
        result = run(code)["result"]
        assert jax.tree.structure(result) == jax.tree.structure(expected)
        for got, want in zip(jax.tree.leaves(result), jax.tree.leaves(expected)):
            np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.skipif(jax.__version__ != "0.12.2", reason="the headings quote JAX 0.12.2")
@pytest.mark.parametrize("title", ERRORS)
def test_heading_is_the_error_of_the_old_code(title):
    (old,) = snippets(SECTIONS[title], "old")
    with warnings.catch_warnings(), pytest.raises(Exception) as raised:
        warnings.simplefilter("ignore")
        run(old)
    assert f"{raised.typename}: {raised.value}".startswith(title)


def test_explain_prints_what_is_shown(capsys):
    (section,) = (text for text in SECTIONS.values() if "```text" in text)
    run(*snippets(section, "compat"))
    printed = capsys.readouterr().out.replace("<string>", "old.py")
    assert f"```text\n{printed}```" in section


GRADIENTS = re.findall(r"^\| `(.*?)` \| `([xw])` \| `(.*?)` \| ([\d.]+) \|", GUIDE, re.M)


@pytest.mark.parametrize(("body", "by", "out_axes", "stated"), GRADIENTS)
def test_stated_gradient(body, by, out_axes, stated):
    mapped = run(f"from compat import xmap\nf = xmap(lambda x, w: {body}, (['i'], []), {out_axes})")
    gradient = jax.grad(lambda x, w: mapped["f"](x, w).sum(), "xw".index(by))(np.arange(4.0), 1.0)
    np.testing.assert_allclose(gradient, float(stated))
