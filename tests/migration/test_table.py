"""Every row that `fix` acts on gives code that runs, with nothing installed."""

import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from compat._migration import catalog, new_imports
from compat._moves import MOVES

ROWS = [
    move
    for move in MOVES
    if move.kind in ("module", "name")
    and (move.native or move.stand_in)
    and move.old != catalog.BASE_CLASS_ONLY
]


def spellings(move):
    parent, _, name = move.old.rpartition(".")
    yield f"import {move.library}\nfound = {move.old}\n"
    if not parent.startswith("jax.config.config"):
        yield f"from {parent} import {name} as found\n"
    if move.kind == "module":
        yield f"import {move.old} as found\n"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # a library's own, on being imported
@pytest.mark.parametrize("move", ROWS, ids=lambda move: move.old)
def test_fixed_name_is_the_replacement(fixed, scanned, move):
    pytest.importorskip(move.library)
    for source in spellings(move):
        namespace = {}
        exec(after := fixed(source), namespace)
        assert namespace["found"] == pkgutil.resolve_name(move.native or move.stand_in), after
        assert scanned(after) == []


def test_stand_in_modules_have_the_names_that_fix_counts_on():
    missing = [
        move.old
        for module in ROWS
        if module.kind == "module" and not module.native
        for move in ROWS
        if move.old.rpartition(".")[0] == module.old
        and not hasattr(pkgutil.resolve_name(module.stand_in), move.old.rpartition(".")[2])
    ]
    assert missing == []


def test_modules_that_fix_does_not_import_come_with_jax():
    names = sorted(new_imports._LOADED_WITH_JAX)
    program = f"import jax; print([name for name in {names} if name not in vars(jax)])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_fixed_program_runs_without_install(fixed):
    example = Path(__file__).with_name("old_program.txt").read_text()
    Path("new.py").write_text(fixed(example))
    output = subprocess.check_output([sys.executable, "new.py"], text=True)
    assert output.split("\n") == ["[28. 28.]", "[1 2 2]", "{'a': 3, 'b': None}", "[0 1 2]", ""]
