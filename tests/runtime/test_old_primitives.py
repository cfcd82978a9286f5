"""Old primitives and interpreters give what they gave on real old releases, or are refused."""

import json
import warnings
from collections import defaultdict

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import core
from jax.interpreters import ad, batching, xla
from runtime import old_primitives
from runtime.old_primitives import X, primitive, wrapped

import compat
from compat._runtime import usage

RECORDED = json.loads(old_primitives.RECORDED.read_text())
RELEASES = {name: [] for name in old_primitives.PROGRAMS}
for name, release in map(str.split, RECORDED):
    RELEASES[name].append(release)
#: Each program as the first release that ran it. As the later ones, it is a slow test.
CASES = [
    pytest.param(name, release, marks=[pytest.mark.slow] * (release != releases[0]))
    for name, releases in RELEASES.items()
    for release in releases
]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_every_program_ran_on_some_old_release():
    assert all(RELEASES.values())


@pytest.mark.usefixtures("uninstalled_afterwards")
class TestUnderTheRunner:
    @pytest.fixture
    def old(self, monkeypatch):
        def old(release):
            monkeypatch.setattr(old_primitives, "release", release)
            compat.install(release)

        return old

    @pytest.mark.parametrize(("name", "release"), sorted(CASES, key=lambda case: case.values[1]))
    def test_program_gives_the_old_numbers(self, name, release, old):
        old(release)
        expected = RECORDED[f"{name} {release}"]
        np.testing.assert_allclose(old_primitives.numbers(name), expected, 2e-5, 1e-6)

    @pytest.mark.parametrize(
        "name", ["subclass_without_effects", "inherited_abstract_eval", "assigned_abstract_eval"]
    )
    def test_abstract_eval_needs_no_effects_under_a_later_version(self, name, old):
        old("0.4.30")
        np.testing.assert_allclose(old_primitives.numbers(name), RECORDED[f"{name} 0.2.12"], 2e-5)

    @pytest.mark.parametrize("effects", [set(), frozenset(), ()])
    def test_abstract_eval_with_effects_gets_no_more(self, effects, old):
        old("0.4.30")

        class Later(core.Primitive):
            def abstract_eval(self, x):
                return x, effects

        assert jax.eval_shape(Later("later").bind, X).shape == X.shape

    @pytest.mark.parametrize(
        ("impl", "message"),
        [
            (lambda x: np.sin(np.asarray(x)), "no implementation that JAX can trace"),
            (lambda x: x.sum(), "where it declares"),
        ],
    )
    def test_builder_code_is_refused_if_nothing_can_replace_it(self, impl, message, old):
        old("0.2.12")
        with pytest.raises(NotImplementedError, match=f"'old' has only an XLA.*{message}"):
            jax.jit(primitive(impl, rule=print).bind)(X)

    def test_a_rule_that_jax_would_ignore_is_refused(self, old):
        old("0.2.12")
        made = primitive(jnp.sin)
        batching.initial_style_batchers[made] = print
        with pytest.raises(NotImplementedError, match="'old' has a rule that JAX would ignore"):
            made.bind(X)
        with pytest.raises(NotImplementedError, match="pytree of arrays"):
            xla.device_put_handlers[complex] = print

    def test_a_jaxpr_that_is_only_printed_needs_no_patch(self, old, monkeypatch):
        old("0.3.17")
        monkeypatch.setattr(usage, "uses", defaultdict(set))
        assert "sin" in str(jax.make_jaxpr(jnp.sin)(X)) and "old-equations" not in usage.uses
        assert "xla_call" in str(jax.make_jaxpr(jax.jit(jnp.sin))(X))
        assert "old-equations" in usage.uses

    @pytest.mark.parametrize("transform", [lambda f: f, jax.jacrev])
    def test_code_that_examines_a_map_finds_its_primitive_or_is_warned(self, transform, old):
        old("0.4.13")
        eqns = jax.make_jaxpr(transform(jax.pmap(lambda x: x * x)))(X[0]).jaxpr.eqns
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = [eqn.params["axis_size"] for eqn in eqns if eqn.primitive.name == "xla_pmap"]
        said = {(one.filename, "equation of pmap(<lambda>)" in str(one.message)) for one in caught}
        assert (set(found), said) in [({2}, set()), (set(), {(__file__, True)})]

    def test_only_examining_an_xmap_gives_the_warning(self, old):
        old("0.3.17")
        closed = jax.make_jaxpr(compat.xmap(jnp.sin, ["i"], ["i"]))(X[0])
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            np.testing.assert_allclose(core.jaxpr_as_fun(closed)(X[0]), [np.sin(X[0])], 1e-6)
            with pytest.raises(UserWarning, match=r"equation of xmap\(sin\)"):
                str(closed.jaxpr.eqns[-1].primitive)

    def test_the_value_in_an_abstract_value_is_refused(self, old):
        old("0.3.17")
        with pytest.raises(AttributeError, match="concrete_or_error"):
            jax.grad(lambda x: x * x.aval.val)(3.0)
        assert jax.grad(lambda x: x * float(core.concrete_or_error(None, x)))(3.0) == 3

    def test_a_trace_of_the_old_kind_can_be_defined_but_not_entered(self, old):
        old("0.4.30")

        class Mine(core.Trace[core.Tracer]):
            pass

        with pytest.raises(AttributeError, match="tracing was rebuilt without levels"):
            core.new_main(Mine)

    def test_a_transpose_rule_of_a_call_primitive_is_never_ignored(self, old):
        def refuse(*args, **params):
            raise NotImplementedError("the transpose rule ran")

        old("0.3.17")
        made = core.CallPrimitive("marked")
        made.def_impl(core.call_impl)
        ad.primitive_transposes[made] = refuse
        with pytest.raises(NotImplementedError, match="transpose rule"):
            jax.grad(lambda x: made.bind(wrapped(lambda y: [y * 2]), x, name="f")[0])(1.0)
