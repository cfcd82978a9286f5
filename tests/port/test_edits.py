"""The edits of `port --write`, and what it lists. No program runs."""

import ast
import json
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from compat._commands.port import libraries
from compat._commands.port.editing import Editor
from compat._commands.port.facts import PatchUse
from compat._commands.port.leftovers import changes_in_text, early_imports, meshes_left, sort_out
from compat._commands.port.sources import Source, imported_by, importers
from compat._runtime.installation import selection_for
from compat._runtime.registry import PATCHES

FILE = Path("/project/old.py")


def source_of(text):
    raw = textwrap.dedent(text).lstrip("\n").encode()
    return Source(FILE, raw, raw, has_run=True)


def use_on(source, expression, patch):
    text = source.old.decode()
    node = next(
        n for n in ast.walk(ast.parse(text)) if ast.get_source_segment(text, n) == expression
    )
    span = node.lineno, node.end_lineno, node.col_offset, node.end_col_offset
    return PatchUse(patch, FILE, node.lineno, span, "__main__")


def edited(text, patches=(), version="0.2.12", is_final=True):
    source = source_of(text)
    uses = [use_on(source, *pair) for pair in dict(patches).items()]
    editor = Editor("ported", selection_for(version), is_final)
    editor.edit([source], uses)
    return source, uses, editor


NAMES = {
    "from jax.experimental.maps import xmap, Mesh\nwith Mesh(d, n) as m, open(f): xmap(m)": (
        "from ported import xmap\nfrom jax.sharding import Mesh\nimport ported\n"
        "with ported.use_mesh(Mesh(d, n)) as m, open(f): xmap(m)"
    ),
    "from jax.experimental import maps\nwith maps.mesh(d, n): maps.thread_resources.env": (
        "import ported\nwith ported.new_mesh(d, n): ported.thread_resources.env"
    ),
    "from compat import pjit as p  # mine\nwith self.mesh: p(f)": (
        "from ported import pjit as p  # mine\nimport ported\nwith ported.use_mesh(self.mesh): p(f)"
    ),
    "import jax\nwith mesh: jax.tree_leaves(jax.tree_multimap(f, a, b))": (
        "import jax\nimport ported\nwith mesh: jax.tree_util.tree_leaves(ported.tree_map(f, a, b))"
    ),
    "from jax.experimental.shard_map import shard_map": "from ported import shard_map",
    "import optax\nclass S(optax.OptState): pass": (
        "import optax\nimport typing\nclass S(typing.NamedTuple): pass"
    ),
    "import optax\nopt = optax.adam(1)\nopt_state[0] = 1": (
        "import optax\nimport ported\nopt = ported.with_list_state(optax.adam(1))\nopt_state[0] = 1"
    ),
    "from jax.experimental.maps import *\nxmap(f)": "from compat.maps import *\nxmap(f)",
    "import jax\nx: jax.numpy.DeviceArray": "import jax\nx: jax.Array",
    "import jax\nisinstance(x, jax.numpy.DeviceArray)": (
        "import jax\nimport compat\nisinstance(x, compat.legacy.DeviceArray)"
    ),
    "import compat\nx = compat.xmap(f)\nx(1)": "import ported\nx = ported.xmap(f)\nx(1)",
    "from compat import pjit\nstack.enter_context(mesh)\n@mesh\n@remesh_all\ndef f(): pjit": (
        "from ported import pjit\nimport ported\nstack.enter_context(ported.use_mesh(mesh))\n"
        "@ported.use_mesh(mesh)\n@remesh_all\ndef f(): pjit"
    ),
    "import compat\ncompat.install('0.2.12')": "pass",
    "import os\ndef main():\n    os.environ['A'] = ''\n    import jax\n    jax.soft_pmap(f)": (
        "import os\ndef main():\n    os.environ['A'] = ''\n    import jax\n    import ported\n"
        "    pass\n    ported.soft_pmap(f)"
    ),
}


@pytest.mark.parametrize("old", NAMES)
def test_names(old):
    source, _, editor = edited(old + "\n")
    assert not editor.errors
    assert sorted(source.new.decode().splitlines()) == sorted(NAMES[old].splitlines())
    assert edited(source.new.decode())[0].new == source.new
    ast.parse(edited(old + "\n", is_final=False)[0].new)


@pytest.mark.parametrize(
    ("old", "patches", "new"),
    [
        ("jnp.take(x, i, axis=0)", {"": "take-clips"}, "ported.take(x, i, axis=0)"),
        ("f(x).take(i)", {"": "take-clips"}, "ported.take_from(f(x), i)"),
        ("jnp.unique(x,)", {"": "unique-nan"}, "jnp.unique(x, equal_nan=False)"),
        ("jnp.empty(3)", {"": "empty-is-zero"}, "jax.numpy.zeros(3)"),
        ("f(a, 1, k=b)", {"": "pmap-results"}, "f(ported.released(a), 1, k=ported.released(b))"),
        (
            "a[0] + b[i]",
            {"": "map-results", "a[0]": "map-results", "b[i]": "map-results"},
            "ported.released(ported.row_of(a, 0)) + ported.released(ported.row_of(b, i))",
        ),
    ],
)
def test_the_expressions_that_a_patch_changed(old, patches, new):
    patches = {expression or old: patch for expression, patch in patches.items()}
    source, uses, editor = edited(f"import jax.numpy as jnp\ny = {old}\n{old}.other\n", patches)
    *imports, changed, untouched = source.new.decode().splitlines()
    # A function of `jax.numpy` is edited also where the run did not come.
    selection = selection_for("0.2.12")
    is_everywhere = old.startswith("jnp") and selection.includes(PATCHES[patches[old]])
    assert (changed, untouched) == (f"y = {new}", f"{new if is_everywhere else old}.other")
    assert ("import ported" in imports) == ("ported" in new)
    done, left = sort_out(uses, [source], editor, is_written=True)
    assert not left and {item.line for item in done} == {len(imports) + 1}


def test_what_has_no_edit_is_listed_at_its_present_line():
    text = """
        import jax
        jax.soft_pmap(f)
        jax.random.gamma(key, 0.5)
        jax.lax.pdot(a, b, "i")
    """
    source, uses, editor = edited(text, {"jax.random.gamma(key, 0.5)": "gamma-draws"})
    for is_written, lines in ((False, text.lstrip("\n")), (True, source.new.decode())):
        _, (gamma, pdot) = sort_out(uses, [source], editor, is_written)
        assert "gamma" in lines.splitlines()[gamma.line - 1] and gamma.patch == "gamma-draws"
        assert "pdot" in lines.splitlines()[pdot.line - 1] and "lax.psum" in pdot.advice


def test_a_take_that_did_not_run_is_edited_or_listed():
    text = (
        "from jax import numpy\nnumpy.take(x, indices=i), numpy.isscalar(x)\nmap(numpy.take, x)\n"
    )
    source, _, editor = edited(text + "numpy.take(x, i, mode='wrap')\n")
    assert b"ported.take(x, indices=i), ported.isscalar(x)" in source.new
    assert [(i.line, i.patch) for i in sort_out([], [source], editor, False)[1]] == [
        (3, "take-clips")
    ]
    assert b"ported.take" not in edited(text, version="0.4.13")[0].new


OLD = "from jax.experimental.shard_map import shard_map"


@pytest.mark.parametrize(
    "text",
    [
        f"try:\n    from jax import shard_map\nexcept ImportError:\n    {OLD}",
        f"try:\n    shard_map = jax.shard_map\n    new = 1\nexcept AttributeError:\n    {OLD}",
        f"if hasattr(jax, 'shard_map'):\n    shard_map = jax.shard_map\nelse:\n    {OLD}",
        f"{OLD} as old\nshard_map = getattr(jax, 'shard_map', old)",
    ],
)
def test_code_that_tries_the_new_shard_map_first_gets_the_old_one(text, monkeypatch):
    monkeypatch.setitem(sys.modules, "ported", SimpleNamespace(shard_map="the helper"))
    exec(edited(f"import jax\n{text}\n", version="0.4.30")[0].new, namespace := {})
    assert namespace["shard_map"] == "the helper"


def test_the_import_follows_a_change_of_the_path():
    source, _, _ = edited("import sys, jax\nsys.path.insert(0, 'src')\njax.soft_pmap(f)\n")
    assert source.new.index(b"sys.path") < source.new.index(b"import ported")

    cells = ["import jax", "%cd repo", "jax.soft_pmap(f)"]
    raw = json.dumps({"cells": [{"cell_type": "code", "source": s} for s in cells]}).encode()
    notebook = Source(FILE.with_suffix(".ipynb"), raw, raw, has_run=False)
    Editor("ported", selection_for("0.2.12"), True).edit([notebook], [])
    assert notebook.new_blocks[2].text == "import ported\nported.soft_pmap(f)"


def test_an_import_that_precedes_a_change_of_the_path_is_listed():
    source, _, _ = edited("import sys\nfrom jax import soft_pmap\nsys.path.append('src')\n")
    source.has_run = False
    assert [item.line for item in early_imports([source], Path("/src/ported.py"), True)] == [2]


def test_the_programs_own_choice_of_stream_comes_after_the_helpers():
    source, _, editor = edited("""
        import jax
        jax.config.update("jax_threefry_partitionable", True)
        from jax.experimental.pjit import pjit
    """)
    editor.import_for_stream(source, [])
    assert source.new.index(b"import ported") < source.new.index(b"config.update")


def test_the_helpers_come_before_a_librarys_first_draw():
    text = "import haiku\nkeys = haiku.PRNGSequence(0)\nimport model\n"
    source, _, editor = edited(text)
    for _ in range(2):
        editor.import_for_stream(source, [use_on(source, "haiku.PRNGSequence(0)", "random-stream")])
        assert source.new.decode() == text.replace("haiku\n", "haiku\nimport ported\n")


def test_a_file_that_imports_jax_late_imports_the_helpers_late():
    text = """
        import os
        def main():
            os.environ["JAX_ENABLE_X64"] = "1"
            import jax
            if a: pass
            elif y[0]: y[1]
            return y[2]
    """
    source, _, _ = edited(text, dict.fromkeys(["y[0]", "y[1]", "y[2]"], "pmap-results"))
    assert source.new.count(b"import ported") == 1
    assert b"    import jax\n    import ported\n    if a" in source.new


def test_a_mesh_that_may_be_entered_unseen_is_listed():
    text = "from compat import pjit\nwith m: pjit\nmesh.__enter__()\nwith mesh, open(f): pass\n"
    source, _, editor = edited(text)
    assert [item.line for item in meshes_left([source], editor, False)] == [2, 3]


def test_a_changed_function_is_named_even_if_the_run_had_no_need_of_its_patch():
    text = """
        from jax import nn, random
        random.beta(k, a, a)
        random.gamma(k, a)
        random.normal(k, shape, dtype)
        nn.log_softmax(x, where=mask, initial=0)
    """
    source, _, editor = edited(text, version="0.3.17")
    listed, others = changes_in_text([source], editor, set(), False)
    places = lambda items: {(item.line, item.patch) for item in items}
    assert places(listed) == {(2, "gamma-draws"), (3, "gamma-draws"), (5, "masked-softmax")}
    assert (4, "bfloat16-draws") in places(others)
    assert not changes_in_text([source], edited(text, version="0.4.30")[2], set(), False)[0]


def test_a_map_that_another_file_hands_on_counts_as_replaced():
    source = source_of("from core import pmap\npmap(f)\n")
    core = Source(FILE.with_name("core.py"), *[b"from jax import pmap\n"] * 2, has_run=True)
    selection = replace(selection_for("0.3.17"), on_any_jax=frozenset({"pmap-rebuilt"}))
    editor, uses = Editor("ported", selection, True), [use_on(source, "pmap(f)", "pmap-rebuilt")]
    editor.edit([source, core], uses)
    done, left = sort_out(uses, [source, core], editor, False)
    assert (len(done), left) == (1, [])


def test_files_that_the_program_may_import_later_are_found(tmp_path):
    texts = {
        "main.py": "def evaluate():\n    from pkg import scores",
        "pkg/__init__.py": "",
        "pkg/scores.py": "from .metrics import mean",
        "pkg/metrics.py": "",
        "elsewhere/scores.py": "",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    main, *rest = (tmp_path / name for name in texts)
    assert {*imported_by([main], rest, [tmp_path])} == {*rest[:3]}


def test_a_file_that_has_the_modules_name_for_something_else_stays():
    source, _, editor = edited("from jax import soft_pmap\nported = 1\n")
    assert source.new == source.old and "give --output another name" in editor.errors[source]


def test_files_that_import_an_edited_one_are_found(tmp_path):
    texts = {
        "pkg/__init__.py": "",
        "pkg/model.py": "",
        "pkg/loop.py": "from . import model",
        "sample.py": "def main():\n    import pkg.loop",
        "other.py": "import os",
        "broken.py": "import pkg.model (",
    }
    (tmp_path / "pkg").mkdir()
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    found = importers([tmp_path / "pkg/model.py"], [tmp_path / name for name in texts])
    assert {file.name for file in found} == {"loop.py", "sample.py"}


def test_an_old_library_is_named_with_the_lines_that_meet_its_changes(monkeypatch):
    monkeypatch.setattr(libraries.metadata, "version", {"flax": "0.5.3", "jax": "0.6.2"}.get)
    monkeypatch.setattr(libraries.metadata, "packages_distributions", lambda: {"flax": ["Flax"]})
    source = source_of("""
        from flax import linen as nn, optim
        state, params = variables.pop("params")
        params = params.unfreeze()
        last = names.pop()  # no .unfreeze()
    """)
    uses = [PatchUse("jax.tree_map", Path("/flax/core.py"), 1, None, "flax")]
    (flax,) = libraries.libraries_of(uses, [source], is_written=False, failure="")
    assert (flax.name, flax.needs_runner, flax.lowest) == ("flax", True, "0.10.0")
    assert sorted(item.line for item in flax.changes) == [1, 2, 3]
