"""The rows for changed behaviour, and how the runner restores them."""

import functools
import json
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from packaging.version import Version
from runtime import old_behaviours
from runtime.old_behaviours import agree, evaluate

import compat
from compat._catalog import CHANGES

RECORDED = old_behaviours.load()
WITH_EXAMPLE = [change for change in CHANGES if change.example]
OLDEST = "0.2.12"
#: The first two are each several changes under the last one's date. The third needs a newer jaxlib
#: than JAX 0.3.25 was recorded with.
NOT_DATED_BY_THEIR_EXAMPLE = {"poles", "last-bit", "donation-on-cpu"}


def over(changes):
    return pytest.mark.parametrize("change", list(changes), ids=lambda change: change.name)


def test_no_name_has_two_rows():
    assert len({change.name for change in CHANGES}) == len(CHANGES)


@over(CHANGES)
def test_row_is_restored_or_says_why_not(change):
    assert change.is_restored != bool(change.why_not)


@over(WITH_EXAMPLE)
def test_real_releases_differ_where_the_row_says(change):
    values = {Version(name): value for name, value in RECORDED[change.example].items()}
    before = [values[name] for name in sorted(values) if change.held_in(name)]
    before = [value for value in before if value != "raises"]
    after = [values[name] for name in sorted(values) if name >= Version(change.changed)]
    if change.name in NOT_DATED_BY_THEIR_EXAMPLE:
        assert before[0] != after[-1] and not change.is_restored
    else:
        assert before[-1] != after[0]


def restored_cases():
    """Each example under the first real release that had the old behaviour."""
    cases = {(release, draw) for release in ("0.3.17", "0.4.13") for draw in old_behaviours.DRAWS}
    for change in WITH_EXAMPLE:
        values = RECORDED[change.example]
        held = [
            name for name in values if change.held_in(Version(name)) and values[name] != "raises"
        ]
        if change.is_restored:
            cases.add((min(held, key=Version), change.example))
    return sorted(case for case in cases if RECORDED[case[1]][case[0]] != "raises")


@pytest.mark.usefixtures("uninstalled_afterwards")
class TestUnderTheRunner:
    @pytest.mark.parametrize("release, expression", restored_cases())
    def test_expression_gives_what_the_release_gave(self, release, expression):
        compat.install(release)
        found = evaluate(expression, old_behaviours.names())
        assert agree(found, RECORDED[expression][release]), found


def take_beyond_the_end(take=None):
    return float((take or jnp.take)(jnp.arange(3.0), 9))


def test_only_a_version_older_than_the_change_restores_it():
    jitted = jax.jit(lambda x, i: jnp.take(x, i))
    assert np.isnan(take_beyond_the_end(jitted))
    with compat.install("0.3.7"):
        kept = jnp.take
        assert take_beyond_the_end() == take_beyond_the_end(jitted) == 2
        with compat.install("0.3.8"):
            assert np.isnan(take_beyond_the_end())
        assert take_beyond_the_end(kept) == 2
    assert np.isnan([take_beyond_the_end(take) for take in (jnp.take, kept, jitted)]).all()


def test_uninstall_leaves_nothing_behind(python):
    program = """
import os, pickle, sys, jax, jax.numpy as jnp, jax.flatten_util, jax.scipy.stats
import compat.legacy, compat._jax.samplers, compat._jax.pickles
from jax.interpreters import ad

def state():
    owners = [m for name, m in sys.modules.items() if name.split(".")[0] in ("jax", "jaxlib")]
    owners += [c for m in list(owners) for c in vars(m).values() if isinstance(c, type)]
    members = {(id(o), n): v for o in [pickle, jax.config, *owners] for n, v in vars(o).items()}
    code = {key: value for key, value in members.items() if callable(value)}
    return code, dict(ad.primitive_jvps), dict(jax.config.values), dict(os.environ)

def draws():
    key = jax.random.PRNGKey(0)
    return [jax.random.normal(key, (4,), "bfloat16").tolist(), jax.random.gamma(key, 0.5).item()]

compat.install("0.2.12"), compat.uninstall()  # which loads modules
new, before = draws(), state()
with compat.install("0.2.12"):
    old = draws()
pairs = zip(before, state())
changed = [key for was, now in pairs for key in {*was, *now} if was.get(key) != now.get(key)]
print(changed, old != new, draws() == new)
"""
    assert python("-c", program).stdout == "[] True True\n"


@pytest.mark.parametrize("option", ["jax_high_dynamic_range_gumbel", "jax_legacy_random_uniform"])
def test_sampler_modes_are_pinned(option):
    if option not in jax.config.values:
        pytest.skip("this release has no such mode")
    default = jax.config.values[option]
    jax.config.update(option, not default)  # as a later release may
    try:
        with compat.install():
            assert jax.config.values[option] == default
        assert jax.config.values[option] != default
    finally:
        jax.config.update(option, default)


def compiled_operations(function, *arguments):
    text = jax.jit(function).lower(*arguments).compile().as_text()
    return [line.split("=")[1].split("(")[0] for line in text.splitlines() if " = " in line]


def test_code_that_meets_no_change_compiles_to_the_same():
    def loss(w, x):
        hidden = jax.nn.sigmoid(jnp.array(x) @ w + 1).reshape(-1)
        picked = jnp.take(jax.nn.softmax(hidden), jnp.arange(2), mode="fill")
        return jnp.where(picked > 0, jnp.floor(picked) + picked**2.5, 0).sum()

    arguments = np.ones((3, 2), "float32"), np.ones((4, 3), "float32")
    plain = compiled_operations(jax.grad(loss), *arguments)
    with compat.install(OLDEST):
        assert compiled_operations(jax.grad(loss), *arguments) == plain


def test_call_with_a_newer_option_is_todays():
    key = jax.random.PRNGKey(0)
    with compat.install(OLDEST):
        assert np.isnan(jnp.take_along_axis(jnp.ones(2), jnp.array([5]), 0, mode="fill"))
        assert jax.nn.softmax(jnp.ones(2), where=jnp.array([True, False])).tolist() == [1, 0]
        with pytest.raises(TypeError, match=r"poisson\(\) got an unexpected keyword"):
            jax.random.poisson(key, 1.0, nonsense=1)
        assert jnp.add.reduce(jnp.ones(3)) == 3
        assert pickle.loads(pickle.dumps(jnp.take)) is jnp.take


@pytest.mark.parametrize(
    "call, count",
    [(jax.random.uniform, 2), (jax.random.bits, 1), (jax.random.split, 1)],
)
def test_batch_of_keys_is_refused_where_it_did_not_stand_for_one(call, count):
    with compat.install("0.3.17"), pytest.raises((TypeError, ValueError), match="a single key"):
        call(jax.random.split(jax.random.PRNGKey(0), count))


def test_einsum_takes_sequences():
    """As NumPy does, and as JAX 0.4.20 did with opt_einsum 3.3."""
    rows, vector = (jnp.arange(3.0), jnp.ones(3)), [1, 2, 4]
    expected = np.einsum("ij,j->i", rows, vector).tolist()
    with compat.install("0.4.20"):
        assert jnp.einsum("...j,j", rows, vector).tolist() == expected
        assert jnp.einsum(rows, [0, 1], vector, [1], [0]).tolist() == expected
        assert jax.jit(lambda r: jnp.einsum("ij,j->i", r, vector))(rows).tolist() == expected


def test_library_draws_the_old_weights():
    hk, nn = pytest.importorskip("haiku"), pytest.importorskip("flax.linen")
    key = jax.random.PRNGKey(7)
    with compat.install("0.3.17"):
        weights = nn.linear.default_kernel_init(key, (3, 2), jnp.bfloat16)
        draw = hk.transform(lambda: hk.initializers.RandomNormal()((5,), jnp.bfloat16))
        by_haiku = draw.apply({}, key)
    old = RECORDED["nn.initializers.lecun_normal()(key, (3, 2), jnp.bfloat16)"]["0.3.17"]
    assert agree(old_behaviours.describe(weights), old)
    old = RECORDED[old_behaviours.AS_HAIKU_DRAWS]["0.3.17"]
    assert agree(old_behaviours.describe(by_haiku), old)


@functools.cache
def trained(release):
    """A step of today's Optax on models of today's Flax and Haiku, from fixed weights."""
    hk, nn, optax = map(pytest.importorskip, ("haiku", "flax.linen", "optax"))
    tokens = np.array([[0, 2, 1]])
    flax_model = nn.Sequential(
        [nn.Embed(4, 4), nn.MultiHeadAttention(2), nn.LayerNorm(), nn.Dense(4)]
    )
    haiku_model = hk.without_apply_rng(
        hk.transform(lambda t: hk.nets.MLP([4, 4])(hk.LayerNorm(-1, True, True)(hk.Embed(4, 4)(t))))
    )
    models, optimizer = (flax_model, haiku_model), optax.adamw(optax.linear_schedule(0.1, 0, 9))

    def loss(all_params):
        logits = sum(model.apply(params, tokens) for model, params in zip(models, all_params))
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens).mean()

    def step():
        params = [model.init(jax.random.PRNGKey(0), tokens) for model in models]
        fixed = lambda p: jnp.sin(np.arange(p.size, dtype="float32") ** 2).reshape(p.shape)
        params = jax.tree.map(fixed, params)
        updates, _ = optimizer.update(jax.grad(loss)(params), optimizer.init(params), params)
        return loss(params), loss(optax.apply_updates(params, updates))

    if release is None:
        return jax.jit(step)()
    with compat.install(release):
        return jax.jit(step)()


@pytest.mark.parametrize("release", [OLDEST, "0.4.30"])
def test_current_libraries_train_as_without_the_runner(release):
    np.testing.assert_allclose(trained(release), trained(None), rtol=1e-4)


def test_report_lists_only_the_behaviours_that_were_used(run, write):
    script = write(
        "main.py",
        """
        import jax, jax.numpy as jnp
        jnp.take(jnp.ones(2), 5), jnp.floor(jnp.ones(2)), jax.nn.softmax(jnp.ones(2))
        jnp.arange(0, [4]), jax.random.uniform(jax.random.PRNGKey(0), (), "bfloat16")
        """,
    )
    report = json.loads(run("--as", OLDEST, "--report", "--output-format=json", script).stderr)
    lines = {patch["id"]: [use["line"] for use in patch["uses"]] for patch in report["patches"]}
    lines.pop("random-stream", None)  # which the oldest supported JAX has not changed yet
    assert lines == {"arange-of-sequences": [4], "bfloat16-draws": [4], "take-clips": [3]}
    assert {use["file"] for patch in report["patches"] for use in patch["uses"]} == {str(script)}


def test_errors_name_the_programs_line_and_not_a_wrapper():
    with compat.install(OLDEST), pytest.raises(TypeError, match=r"from line \S*test_behaviours"):
        jax.jit(lambda: bool(jnp.floor(np.ones(()))))()
