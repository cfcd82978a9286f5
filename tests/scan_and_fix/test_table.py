"""Every row that `fix` acts on gives code that runs, with nothing installed."""

import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from compat._catalog import REMOVALS
from compat._commands.scan_and_fix import catalog, new_imports
from compat._commands.scan_and_fix.analysis import analyse
from compat._commands.scan_and_fix.rules import Selection

ROWS = [
    removal
    for removal in REMOVALS
    if removal.kind in ("module", "name")
    and (removal.native or removal.stand_in)
    and removal.old != catalog.BASE_CLASS_ONLY
]


def spellings(removal):
    parent, _, name = removal.old.rpartition(".")
    yield f"import {removal.library}\nfound = {removal.old}\n"
    if not parent.startswith("jax.config.config"):
        yield f"from {parent} import {name} as found\n"
    if any(row.old == parent and row.kind == "module" for row in ROWS) and parent != "jax.config":
        yield f"import {parent} as parent\nfound = parent.{name}\n"
    if removal.kind == "module":
        yield f"import {removal.old} as found\n"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # a library's own, on being imported
@pytest.mark.parametrize("removal", ROWS, ids=lambda removal: removal.old)
def test_fixed_name_is_the_replacement(removal):
    pytest.importorskip(removal.library)
    for source in spellings(removal):
        namespace = {}
        _, after = analyse(Path("old.py"), source.encode(), Selection(), rewrite=True)
        exec(after, namespace)
        expected = pkgutil.resolve_name(removal.native or removal.stand_in)
        assert namespace["found"] is expected or namespace["found"] == expected, after
        assert analyse(Path("new.py"), after, Selection(), rewrite=False)[0].findings == []


def test_modules_that_fix_does_not_import_come_with_jax():
    names = sorted(new_imports._LOADED_WITH_JAX)
    program = f"import jax; print([name for name in {names} if name not in vars(jax)])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_fixed_program_runs_without_install(fixed):
    example = Path(__file__).with_name("old_program.txt").read_text()
    Path("new.py").write_text(fixed(example))
    output = subprocess.check_output([sys.executable, "new.py"], text=True)
    assert output.split("\n") == ["[28. 28.]", "[1 2 2]", "{'a': 3, 'b': None}", "[0 1 2]", ""]
