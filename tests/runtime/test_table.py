"""Every row of the table of moves does what it says."""

import importlib
import json
import sys

import jax
import numpy as np
import pytest
from packaging.version import Version
from runtime import old_idioms

import compat
from compat._catalog import REMOVALS, Form
from compat._runtime.lookup import resolve

RECORDED = json.loads(old_idioms.RECORDED.read_text())
REMOVED_NAMES = {removal.old for removal in REMOVALS if removal.kind == "name" and removal.removed}
# What JAX still serves by itself is left alone, with the warning that JAX gives for it.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def over(condition):
    return pytest.mark.parametrize(
        "removal", list(filter(condition, REMOVALS)), ids=lambda m: m.old
    )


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


def is_gone(removal):
    return Version(pytest.importorskip(removal.library).__version__) >= Version(removal.removed)


def test_no_name_has_two_rows():
    assert len({removal.old for removal in REMOVALS}) == len(REMOVALS)


def test_every_form_of_argument_has_a_row():
    assert {removal.form for removal in REMOVALS if removal.kind == "argument"} == set(Form)


@over(lambda removal: removal.added and removal.removed)
def test_a_name_is_added_before_it_is_removed(removal):
    assert Version(removal.added) < Version(removal.removed)


@over(
    lambda removal: (
        removal.kind == "name" and removal.restored and ".config.config." not in removal.old
    )
)
def test_name_is_back_by_import_and_by_attribute(removal):
    pytest.importorskip(removal.library)
    if "hijax" in removal.old:
        pytest.importorskip(removal.owner)  # which is younger than some releases of the matrix
    found = by_import(removal.old)
    if not removal.old.startswith(("jax._src", "jax.tools", "jax.experimental.shard_map")):
        assert by_attribute(removal.old) is found
    if removal.replaces:
        assert found is resolve(removal.stand_in)


@over(lambda removal: removal.kind == "module" and removal.restored)
def test_module_is_back(removal):
    pytest.importorskip(removal.library)
    assert importlib.import_module(removal.old) is sys.modules[removal.old]


@over(lambda removal: (removal.kind in ("name", "module") and removal.native) or removal.stand_in)
def test_replacement_exists(removal):
    pytest.importorskip(removal.library)
    for path in filter(None, (removal.stand_in, removal.kind != "keyword" and removal.native)):
        resolve(path)
        # What `fix` writes must not itself need the runner.
        assert path not in REMOVED_NAMES


@over(lambda removal: removal.kind in ("name", "module") and not removal.restored)
def test_lost_name_says_when_it_went_and_what_to_use(removal):
    if not is_gone(removal):
        pytest.skip("this release still has it")
    with pytest.raises(ImportError) as by_importing:
        by_import(removal.old)
    assert removal.removed in str(by_importing.value) and removal.advice in str(by_importing.value)
    with pytest.raises(AttributeError, match=removal.removed):
        by_attribute(removal.old)


@over(lambda removal: removal.kind == "option" and removal.restored)
def test_option_can_be_set_and_read(removal):
    before = jax.config.values[removal.old]
    changed = "allow_all" if isinstance(before, str) else type(before)(not before)
    jax.config.update(removal.old, changed)
    try:
        assert getattr(jax.config.FLAGS, removal.old) == changed
    finally:
        setattr(jax.config.FLAGS, removal.old, before)
    assert jax.config.values[removal.old] == before


@over(lambda removal: removal.kind == "option" and not removal.restored)
def test_lost_option_is_refused(removal):
    if removal.old in jax.config.values:
        pytest.skip("this release still has it")
    with pytest.raises(AttributeError, match=removal.advice):
        jax.config.update(removal.old, True)


def test_every_changed_call_and_attribute_has_an_idiom():
    elsewhere = ("NamedShape", "named axis", "braces", "reduce_axes", "axis_resources", "chex")
    elsewhere += ("abstracted_axes",)
    changed = {m.old for m in REMOVALS if m.kind in ("keyword", "argument", "attribute")}
    assert {old for old in changed if not any(word in old for word in elsewhere)} <= set(RECORDED)
    assert {name.partition(" #")[0] for name in old_idioms.IDIOMS} <= {m.old for m in REMOVALS}


@pytest.mark.usefixtures("uninstalled_afterwards")
class TestUnderTheRunner:
    @pytest.mark.parametrize("name", old_idioms.IDIOMS)
    def test_idiom_gives_what_a_real_old_release_gave(self, name):
        is_optax = name.startswith("optax.")
        if is_optax:
            pytest.importorskip("optax")
        compat.install(RECORDED[name]["release"] if is_optax else "0.3.25")
        found, structure = jax.tree.flatten(old_idioms.evaluate(old_idioms.IDIOMS[name]))
        expected, expected_structure = jax.tree.flatten(RECORDED[name]["value"])
        assert structure == expected_structure
        for value, old_value in zip(found, expected):
            assert type(value) is type(old_value)
            assert value == old_value or np.isclose(value, old_value, rtol=1e-5, atol=1e-6)
