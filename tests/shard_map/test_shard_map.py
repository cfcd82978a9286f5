"""What no old release can vouch for: its refusals that now work, its collectives, our errors."""

import re
import runpy
from functools import partial

import jax
import jax.ad_checkpoint
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P
from packaging.version import Version
from shard_map.cases import GRID, LINE, W, X, loss, with_vjp

import compat
from compat import _jax, shard_map

PER_DEVICE = np.stack([jax.grad(loss)(W, x) for x in X.reshape(4, 2, 2)])


def with_vmap(body):
    return lambda w, x: jax.vmap(body, (None, 0), axis_name="d")(w, x.reshape(4, 2, 2)).ravel()


def gradients(mapped):
    return jax.jit(jax.grad(lambda w, x: jnp.sin(mapped(w, x)).sum(), (0, 1)))(W, X)


BODIES = {
    "devices take different branches": lambda w, x: lax.cond(
        x.sum() > 0, lambda: jnp.sin(w) * x[0], lambda: w * w
    ),
    "a checkpoint's name": lambda w, x: jax.checkpoint(
        lambda w: jax.ad_checkpoint.checkpoint_name(jnp.sin(w), "a") * x[0]
    )(w),
    "a rule that is not linear, beside custom_vmap": lambda w, x: (
        with_vjp(lambda w: w, lambda _, g: (jnp.tanh(g),))(w)
        * jax.custom_batching.sequential_vmap(jnp.floor)(lax.stop_gradient(3 * x[0]))
    ),
    "a solve": lambda w, x: jnp.linalg.solve(x + 3 * jnp.eye(2), w),
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_the_gradient_from_outside_is_that_of_vmap(body):
    got = gradients(shard_map(body, LINE, (P(), P("d")), P("d")))
    for ours, theirs in zip(got, gradients(with_vmap(body))):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def test_a_while_loop_is_checked_and_runs():
    body = lambda x: lax.while_loop(lambda total: total[0] < 3, lambda t: t + x, jnp.zeros(1))
    x = np.float32([1, 2, 4, 0.75])
    assert jax.jit(shard_map(body, LINE, P("d"), P("d")))(x).tolist() == [3, 4, 4, 3]
    with pytest.raises(ValueError, match="require replication"):
        jax.jit(shard_map(body, LINE, P("d"), P()))(x)


def test_a_sum_within_groups_is_not_replicated():
    body = lambda x: lax.psum(x, "d", axis_index_groups=[[0, 1], [2, 3]])
    x = np.arange(4.0)
    assert jax.jit(shard_map(body, LINE, P("d"), P("d")))(x).tolist() == [1, 1, 5, 5]
    with pytest.raises(ValueError, match="require replication"):
        shard_map(body, LINE, P("d"), P())(x)


def test_a_checked_map_can_hold_another():
    inner = shard_map(lambda x: lax.psum(x * x, "m"), GRID, P(None, "m"), P())
    outer = partial(shard_map, inner, GRID, P("d"), auto=frozenset("m"))
    slope = jax.jit(jax.grad(lambda x: outer(P("d"))(x).sum()))(X)
    np.testing.assert_allclose(slope, 2 * X, rtol=1e-6)
    with pytest.raises(ValueError, match="require replication"):
        jax.jit(outer(P()))(X)


@pytest.mark.filterwarnings("ignore:The default axis_types")
def test_a_mesh_from_make_mesh_takes_any_argument():
    mapped = shard_map(lambda x: lax.psum(x, "d"), jax.make_mesh((4,), ("d",)), P("d"), P())
    for function in (mapped, jax.jit(mapped)):
        np.testing.assert_allclose(function(X), X.reshape(4, 2, 2).sum(0), rtol=1e-6)


def test_an_eager_body_can_print_its_shards():
    shown = []
    shard_map(lambda x: shown.append(str(x)), LINE, P("d"), None)(np.arange(4) + 10)
    assert re.findall(r"\[(1\d)\]", shown[0]) == ["10", "11", "12", "13"]


def collectives(function, *args):
    text = jax.jit(function).lower(*args).as_text()
    return sorted(re.findall(r"stablehlo\.(all_\w+|reduce_scatter|collective_\w+)", text))


@pytest.mark.skipif(not _jax.check_follows(lax.add_p), reason="this JAX's check is not used")
def test_a_gradient_from_outside_has_the_collectives_of_a_hand_port():
    def layers(x, up, down, bias):
        for _ in range(2):
            x = lax.psum(jax.nn.relu(x @ up) @ down, "m") + bias
        return lax.pmean(jnp.sum(x * x), "d")

    specs, args = ((P("d"), P(None, "m"), P("m"), P()), P()), (X, X.T, X, W)
    step = lambda mapped: collectives(jax.value_and_grad(mapped, (1, 2, 3)), *args)
    by_hand = step(_jax.shard_map(layers, GRID, *specs, check=True))
    assert step(shard_map(layers, GRID, *specs)) == by_hand != []


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((3, LINE, P(), P()), TypeError, "takes a function"),
        ((abs, "d", P(), P()), TypeError, "takes a Mesh"),
        ((abs, LINE, None, P()), TypeError, "in_specs is None"),
        ((abs, LINE, P(), {"a": "d"}), TypeError, r"out_specs\['a'\] is 'd'"),
        ((abs, LINE, P(), P(), True, {"m"}), ValueError, "auto names 'm'"),
        ((abs, GRID, (P("m"),), P(), True, {"m"}), ValueError, r"in_specs\[0\].*leaves 'm'"),
    ],
)
def test_bad_options_are_refused_at_once(arguments, error, text):
    with pytest.raises(error, match=text):
        shard_map(*arguments)


@pytest.mark.parametrize("around", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_a_false_claim_names_the_result_and_the_axis(around):
    mapped = shard_map(lambda x: {"mean": lax.pmean(x, "d")}, GRID, P("d", "m"), P())
    with pytest.raises(ValueError, match=r"result\['mean'\] may differ along the mesh axes 'm',"):
        around(mapped)(X)


def step(w, x):
    return lax.pmean(jax.grad(loss)(w, x), "d")


def test_explain_gives_the_shards_and_the_collectives():
    explained = shard_map(step, LINE, (P(), P("d")), P()).explain(W, jax.eval_shape(abs, X))
    assert [value.bytes_per_device for value in explained.arguments] == [8, 16]
    assert explained.collectives == ["psum of float32[2] over 'd', across mesh axes 'd'"]
    assert "shard_map(step) on mesh {'d': 4}" in str(explained)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("auto", [{}, {"auto": frozenset()}], ids=["plain", "auto"])
@pytest.mark.parametrize("release", ["0.3.25", "0.4.13", "0.5.3", "0.6.0"])
def test_the_runner_gives_the_meaning_of_the_release(release, auto):
    is_new = min(Version(release), Version(jax.__version__)) >= Version("0.6.0")
    with compat.install(release):
        from jax.experimental.shard_map import shard_map

        got = jax.jit(shard_map(step, LINE, (P(), P("d")), P(), **auto))(W, X)
    np.testing.assert_allclose(got, PER_DEVICE.sum(0) if is_new else PER_DEVICE.mean(0), 1e-5)


@pytest.mark.skipif(not hasattr(jax, "shard_map"), reason="it came with JAX 0.6.1")
def test_the_runner_leaves_jax_shard_map_alone():
    with compat.install("0.4.30"):
        got = jax.jit(jax.shard_map(step, mesh=LINE, in_specs=(P(), P("d")), out_specs=P()))(W, X)
    np.testing.assert_allclose(got, PER_DEVICE.sum(0), 1e-5)


OLD_IMPORT = "from jax.experimental.shard_map import shard_map"
CHOICES = {
    "try": f"try:\n    from jax import shard_map\nexcept ImportError:\n    {OLD_IMPORT}",
    "try an attribute": f"try:\n    shard_map = jax.shard_map\nexcept Exception:\n    {OLD_IMPORT}",
    "hasattr": f"{OLD_IMPORT}\nif hasattr(jax, 'shard_map'):\n    shard_map = jax.shard_map",
    "getattr": f"{OLD_IMPORT}\nshard_map = getattr(jax, 'shard_map', shard_map)",
    "pass": f"{OLD_IMPORT}\ntry:\n    from jax import shard_map\nexcept ImportError: pass",
    "suppress": f"{OLD_IMPORT}\nfrom contextlib import suppress\nwith suppress(ImportError):\n"
    "    from jax import shard_map",
    "helper": f"{OLD_IMPORT}\nhas = lambda *a: hasattr(*a)\nif has(jax, 'shard_map'):\n"
    "    shard_map = jax.shard_map",
    "no fallback: both": f"{OLD_IMPORT}\nfrom jax import shard_map",
    "no fallback: a guard": "assert hasattr(jax, 'shard_map')\nshard_map = jax.shard_map",
}


@pytest.mark.skipif(not hasattr(jax, "shard_map"), reason="it came with JAX 0.6.1")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("release", ["0.4.38", "0.6.1"])
@pytest.mark.parametrize("choice", CHOICES)
def test_code_that_prefers_jax_shard_map_gets_what_its_release_gave_it(
    choice, release, tmp_path, capsys
):
    (file := tmp_path / "choice.py").write_text(f"import jax\n{CHOICES[choice]}\n")
    today = jax.shard_map
    with compat.install(release):
        chosen = runpy.run_path(str(file))["shard_map"]
        if release == "0.6.1" or choice.startswith("no fallback"):
            is_told = "gets today's jax.shard_map" in capsys.readouterr().err
            assert chosen is today and is_told == (release == "0.4.38")
        else:
            got = jax.jit(chosen(step, mesh=LINE, in_specs=(P(), P("d")), out_specs=P()))(W, X)
            np.testing.assert_allclose(got, PER_DEVICE.mean(0), 1e-5)


def test_what_fix_used_to_write_has_the_old_meaning():
    got = jax.jit(compat.legacy.shard_map(step, LINE, (P(), P("d")), P()))(W, X)
    np.testing.assert_allclose(got, PER_DEVICE.mean(0), 1e-5)


@pytest.mark.parametrize(("release", "size"), [("0.4.30", lambda f: f.size), ("0.4.38", int)])
def test_axis_frame_has_the_form_of_the_release(release, size):
    with compat.install(release):
        body = lambda x: x * size(compat.legacy.axis_frame("d"))
        np.testing.assert_array_equal(shard_map(body, LINE, P("d"), P("d"))(X), 4 * X)
