"""The tool that `nox -s latest` runs."""

import runpy
from pathlib import Path

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools/vanished_names.py"))


def test_only_a_packages_own_public_names_are_recorded(tmp_path, monkeypatch):
    sources = {
        "__init__.py": "import os\nfrom typing import Any\nfrom ._inner import f\n_hidden = 1",
        "_inner.py": "def f(): pass",
        "aging.py": "LIMIT = 1\n_deprecations = {'old': ('', 2), 'gone': ('', None)}",
        "optional.py": "import a_library_that_is_not_installed",
    }
    (tmp_path / "made_up").mkdir()
    for name, source in sources.items():
        (tmp_path / "made_up" / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert TOOL["record"]("made_up") == {"made_up": ["f"], "made_up.aging": ["LIMIT", "old"]}


def test_what_is_gone_is_listed_unless_it_has_a_row():
    recorded = {
        "jax": ["jit", "soft_pmap", "never_there"],
        "jax.experimental.maps": ["xmap"],
        "jax.never_a_module": ["f"],
    }
    assert TOOL["vanished"](recorded) == ["jax.never_there", "jax.never_a_module"]
