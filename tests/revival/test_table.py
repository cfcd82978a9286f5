"""Every row of the table of moves does what it says."""

import importlib
import json
import sys

import jax
import numpy as np
import pytest
from packaging.version import Version
from revival import old_idioms

import compat
from compat._moves import MOVES, Form
from compat._revival.lookup import resolve

RECORDED = json.loads(old_idioms.RECORDED.read_text())
REMOVED_NAMES = {move.old for move in MOVES if move.kind == "name" and move.removed}
# What JAX still serves by itself is left alone, with the warning that JAX gives for it.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def over(condition):
    return pytest.mark.parametrize("move", list(filter(condition, MOVES)), ids=lambda m: m.old)


@pytest.fixture(scope="module", autouse=True)
def installed():
    with compat.install("0.3.17"):
        yield


def by_import(path):
    namespace = {}
    exec("from {} import {} as found".format(*path.rsplit(".", 1)), namespace)
    return namespace["found"]


def by_attribute(path):
    library = path.partition(".")[0]
    return eval(path, {library: pytest.importorskip(library)})


def is_gone(move):
    return Version(pytest.importorskip(move.library).__version__) >= Version(move.removed)


def test_no_name_has_two_rows():
    assert len({move.old for move in MOVES}) == len(MOVES)


def test_every_form_of_argument_has_a_row():
    assert {move.form for move in MOVES if move.kind == "argument"} == set(Form)


@over(lambda move: move.added and move.removed)
def test_a_name_is_added_before_it_is_removed(move):
    assert Version(move.added) < Version(move.removed)


@over(lambda move: move.kind == "name" and move.revived and ".config.config." not in move.old)
def test_name_is_back_by_import_and_by_attribute(move):
    pytest.importorskip(move.library)
    if "gda_serialization" in move.old:
        pytest.skip("its module is refused; test_old_libraries.py imports it as Orbax does")
    if "hijax" in move.old:
        pytest.importorskip(move.owner)  # which is younger than some releases of the matrix
    found = by_import(move.old)
    if not move.old.startswith(("jax._src", "jax.tools", "jax.experimental.shard_map")):
        assert by_attribute(move.old) is found
    if move.replaces:
        assert found is resolve(move.stand_in)


@over(lambda move: move.kind == "module" and move.revived)
def test_module_is_back(move):
    pytest.importorskip(move.library)
    assert importlib.import_module(move.old) is sys.modules[move.old]


@over(lambda move: (move.kind in ("name", "module") and move.native) or move.stand_in)
def test_replacement_exists(move):
    pytest.importorskip(move.library)
    for path in filter(None, (move.stand_in, move.kind != "keyword" and move.native)):
        resolve(path)
        # What `fix` writes must not itself need the runner.
        assert path not in REMOVED_NAMES


@over(lambda move: move.kind in ("name", "module") and not move.revived)
def test_lost_name_says_when_it_went_and_what_to_use(move):
    if not is_gone(move):
        pytest.skip("this release still has it")
    with pytest.raises(ImportError) as by_importing:
        by_import(move.old)
    assert move.removed in str(by_importing.value) and move.advice in str(by_importing.value)
    with pytest.raises(AttributeError, match=move.removed):
        by_attribute(move.old)


@over(lambda move: move.kind == "option" and move.revived)
def test_option_can_be_set_and_read(move):
    before = jax.config.values[move.old]
    changed = "allow_all" if isinstance(before, str) else type(before)(not before)
    jax.config.update(move.old, changed)
    try:
        assert getattr(jax.config.FLAGS, move.old) == changed
    finally:
        setattr(jax.config.FLAGS, move.old, before)
    assert jax.config.values[move.old] == before


@over(lambda move: move.kind == "option" and not move.revived)
def test_lost_option_is_refused(move):
    if move.old in jax.config.values:
        pytest.skip("this release still has it")
    with pytest.raises(AttributeError, match=move.advice):
        jax.config.update(move.old, True)


def test_every_changed_call_and_attribute_has_an_idiom():
    elsewhere = ("NamedShape", "named axis", "braces", "reduce_axes", "axis_resources", "chex")
    elsewhere += ("abstracted_axes",)
    changed = {m.old for m in MOVES if m.kind in ("keyword", "argument", "attribute")}
    assert {old for old in changed if not any(word in old for word in elsewhere)} <= set(RECORDED)
    assert {name.partition(" #")[0] for name in old_idioms.IDIOMS} <= {m.old for m in MOVES}


@pytest.mark.parametrize("name", old_idioms.IDIOMS)
def test_idiom_gives_what_a_real_old_release_gave(name):
    is_optax = name.startswith("optax.")
    if is_optax:
        pytest.importorskip("optax")
    with compat.install(RECORDED[name]["release"] if is_optax else None):
        found, structure = jax.tree.flatten(old_idioms.evaluate(old_idioms.IDIOMS[name]))
    expected, expected_structure = jax.tree.flatten(RECORDED[name]["value"])
    assert structure == expected_structure
    for value, old_value in zip(found, expected):
        assert type(value) is type(old_value)
        assert value == old_value or np.isclose(value, old_value, rtol=1e-5, atol=1e-6)
