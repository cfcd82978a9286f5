import json
from pathlib import Path

import pytest

CELLS = [
    (
        "!pip install jax \\\n  don't\n%load_ext x\npip install y\nimport jax\nfiles = !ls\njax?",
        None,
    ),
    ("%%bash\necho jax.tree_leaves(", None),
    ("%time jax.tree_leaves(x)", None),
    (" !ls\nfor i in x:\n    !echo {i}", None),
    (
        "%%time\ny = ('é'\n% jax.tree_leaves(x))\n'''\n!text\n'''; await jax.soft_pmap",
        "%%time\ny = ('é'\n% jax.tree_util.tree_leaves(x))\n'''\n!text\n'''; "
        "await compat.soft_pmap",
    ),
]


def notebook(sources, as_lines=True, **metadata):
    output = {"output_type": "stream", "text": ["jax.tree_leaves é\n"], "source": ["decoy"]}
    cells = [{"cell_type": "markdown", "source": ["jax.tree_leaves(x)"]}] + [
        {
            "cell_type": "code",
            "outputs": [output],
            "source": source.splitlines(keepends=True) if as_lines else source,
            "metadata": {"tags": ["a"]},
        }
        for source in sources
    ]
    return {"metadata": metadata, "cells": cells, "nbformat": 4}


SAVED_AS = {
    "Jupyter": lambda cells: json.dumps(notebook(cells), indent=1, ensure_ascii=False) + "\n",
    "compact": lambda cells: json.dumps(notebook(cells), separators=(",", ":")),
    "one string": lambda cells: json.dumps(notebook(cells, as_lines=False), indent=2),
    "Windows": lambda cells: "\ufeff" + json.dumps(notebook(cells), indent=1).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_only_the_old_names_change(fixed, save):
    before = [old for old, _ in CELLS]
    after = [
        (new or old).replace("import jax\n", "import jax\nimport compat\n") for old, new in CELLS
    ]
    assert fixed(save(before), name="demo.ipynb") == save(after)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_cell_of_one_line_grows(fixed, save):
    after = fixed(save(["import jax", "jax.soft_pmap"]), name="demo.ipynb")
    assert after == save(["import jax\nimport compat", "compat.soft_pmap"])


def test_findings_name_their_cell(cli):
    Path("demo.ipynb").write_text(json.dumps(notebook([old for old, _ in CELLS])))
    lines = cli("scan", ".").out.splitlines()[:3]
    assert [(line.partition(": ")[0], line.split()[-1]) for line in lines] == [
        ("demo.ipynb:cell 4:1:7", "[runner]"),
        ("demo.ipynb:cell 6:3:3", "[fix]"),
        ("demo.ipynb:cell 6:6:12", "[fix]"),
    ]


def test_notebook_of_another_language_is_passed_over(cli):
    other = notebook(["x <- function(y) { y }"], kernelspec={"language": "R"})
    Path("demo.ipynb").write_text(json.dumps(other))
    assert cli("scan", ".").code == 0


def test_one_broken_cell_stops_the_fix_but_not_the_scan(cli):
    path = Path("demo.ipynb")
    path.write_text(before := json.dumps(notebook(["x = (", "jax.soft_pmap"])))
    scan, fix = cli("scan", "."), cli("fix", ".")
    assert "cell 3:1:1: JC102" in scan.out
    assert (scan.code, fix.code, path.read_text()) == (2, 2, before)
    assert "does not parse: cell 2, line 1" in fix.err


@pytest.mark.parametrize(
    "cell, place",
    [
        ("r = %time jax.tree_leaves(x)", "1:11"),
        ("if 1:\n    a, b = %timeit -oq -n 3 jax.tree_leaves(x)", "2:29"),
        ("%prun -l 5 -s cumulative jax.tree_leaves(x)", "1:26"),
        (">>> def f(x):\n...     return jax.tree_leaves(x)\n...\n>>> f([1])\n[1]", "2:16"),
        (">>> x = 1\nArray(1, <no Python>\n>>> %time jax.tree_leaves(x)", "3:11"),
        ("In [1]: for x in y:\n   ...:     jax.tree_leaves(x)", "2:13"),
    ],
)
def test_measured_and_pasted_code_is_scanned_but_not_edited(cli, fixed, cell, place):
    saved = json.dumps(notebook(["import jax", cell]))
    assert fixed(saved, name="demo.ipynb") == saved
    assert cli("scan", ".").out.startswith(f"demo.ipynb:cell 3:{place}: JC102 jax.tree_leaves")


def test_import_is_not_added_behind_a_prompt(fixed):
    after = fixed(json.dumps(notebook([">>> import jax", "jax.soft_pmap"])), name="demo.ipynb")
    sources = ["".join(cell["source"]) for cell in json.loads(after)["cells"][1:]]
    assert sources == [">>> import jax", "import compat\ncompat.soft_pmap"]
