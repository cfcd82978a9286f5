"""Every name that a recorded release offered is accounted for on the installed JAX."""

import importlib
import inspect
import pickle

import jax
import pytest
from packaging.version import Version

import compat
from compat._catalog import export_fates
from compat._catalog.exports import CHANGED, EXTENSION_MODULES, MODULES, exports_of
from compat._jax import old_parameters
from compat._runtime import accounting

INSTALLED = Version(jax.__version__)
EXPORTS = [form for module in MODULES for forms in exports_of(module).values() for form in forms]
OLD = [export for export in EXPORTS if Version(export.first) <= INSTALLED]
pytestmark = pytest.mark.filterwarnings("ignore")


def asked_for(module, name):
    """As by a program. It has no source, so that a refusal is not put off."""
    return eval(f"module.{name}", {"module": importlib.import_module(module)})


@pytest.mark.parametrize("release", sorted({export.first for export in OLD}, key=Version))
def test_every_name_is_served_or_refused_with_advice(release):
    unaccounted = []
    with compat.install(release):
        for export in OLD:
            try:
                if Version(export.first) <= Version(release) <= Version(export.last):
                    asked_for(export.module, export.name)
            except (AttributeError, ImportError) as error:
                if "cannot bring it back" not in str(error) or accounting.UNKNOWN in str(error):
                    unaccounted.append(export.path)
    assert not unaccounted, " ".join(unaccounted)


def test_a_name_without_a_fate_would_be_noticed(monkeypatch):
    monkeypatch.delitem(export_fates.REFUSED, "Sublevel")
    with compat.install("0.3.16"), pytest.raises(AttributeError, match=accounting.UNKNOWN):
        asked_for("jax.core", "Sublevel")


def test_every_function_with_other_parameters_is_listed():
    def is_unlisted(export):
        today = vars(importlib.import_module(export.module)).get(export.name)
        is_function = export.kind == "function" and inspect.isroutine(today)
        is_listed = export.name in CHANGED.get(export.module, "").split()
        return is_function and not is_listed and not fits(today, export.detail)

    fits = old_parameters.takes_every_call
    living = [one for one in EXTENSION_MODULES if importlib.util.find_spec(one)]
    found = {export.path for export in OLD if export.module in living and is_unlisted(export)}
    found.discard("jax.interpreters.partial_eval.trace_to_jaxpr_dynamic")  # it has its own patch
    assert not found, " ".join(found)


def test_every_fate_is_that_of_a_recorded_name():
    known = {export.name for export in EXPORTS} | {export.path for export in EXPORTS}
    tables = [table for name, table in vars(export_fates).items() if name.isupper()]
    assert {name for table in tables for name in table} - known == set()


def test_no_name_is_invented_that_is_younger_than_the_installed_jax():
    young = {(one.module, one.name) for one in EXPORTS} - {(one.module, one.name) for one in OLD}
    assert [pair for pair in young if accounting.is_ours(*pair)] == []


def test_each_fate(installed):
    from jax import core
    from jax.interpreters import partial_eval, pxla

    assert core.lu.wrap_init is importlib.import_module("jax.extend.linear_util").wrap_init
    assert jax.interpreters.ad.config is jax.config
    assert jax.ad.deflinear is jax.interpreters.ad.deflinear
    assert not isinstance(jax.numpy.ones(1), core.Unit)
    with pytest.raises(NotImplementedError, match="JAX has dropped Unit"):
        core.Unit()
    pxla.multi_host_supported_collectives.add(jax.lax.sin_p)
    assert jax.lax.sin_p in pxla.multi_host_supported_collectives
    with pytest.raises(AttributeError, match=r"removed after JAX .*partial_eval_jaxpr_nounits"):
        asked_for(partial_eval.__name__, "partial_eval_jaxpr")


def test_an_adapted_function_survives_pickling(installed):
    function = jax.interpreters.ad.backward_pass
    assert pickle.loads(pickle.dumps(function)) is function


def test_private_modules_have_the_names_of_their_public_twins(installed):
    assert asked_for("jax._src.random", "KeyArray") is jax.random.KeyArray
    assert callable(asked_for("jax._src.util", "as_hashable_function"))
    assert asked_for("jax._src.core", "Unit") is jax.core.Unit
    assert asked_for("jax._src.config", "enable_memories").value is jax.config.jax_enable_memories


def test_a_refused_name_may_stand_in_annotations_and_base_classes(run, write):
    script = """
        from jax import core
        def f(x: core.Sublevel) -> core.Sublevel | None:
            pass
        class Mine(core.TraceStack):
            pass
        print("loaded")
        Mine()
        """
    result = run(write("a.py", script))
    assert (
        result.stdout == "loaded\n" and "TraceStack was removed" in result.stderr.splitlines()[-1]
    )
