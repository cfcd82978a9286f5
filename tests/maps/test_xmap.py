"""Specs, layouts, and what may stand in a body."""

import gc
import warnings
import weakref
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from maps.support import LAYOUTS, I, assert_close, collectives_in, make_mesh, over, rand

from compat import PartitionSpec as P
from compat import SerialLoop, VaryingResultWarning, pdot, serial_loop, soft_pmap, xmap

every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@pytest.mark.parametrize(
    "spec", [{1: "i"}, [None, "i", ...], [None, "i", None], (None, "i", None), (None, "i", ...)]
)
def test_spec_forms(spec):
    x = rand(2, 4, 3)
    assert_close(xmap(lambda row: row[0], spec, I)(x), x[0])
    assert_close(xmap(lambda row: row, {1: "i"}, spec)(x), x)


def test_prefixes_lists_and_unmapped_values():
    body = lambda tree, scale, nothing: (tree["a"][0] * scale + tree["b"], scale)
    tree = {"a": (rand(4), rand(4, 2)), "b": rand(2)}
    mapped = xmap(body, [{"a": I, "b": [...]}, [], None], [{1: "i"}, I])
    assert_close(mapped(tree, 2.0, None), (2 * tree["a"][0] + tree["b"][:, None], np.full(4, 2.0)))


def test_integers_as_names():
    x = rand(4, 2)
    with make_mesh(x=2):
        assert_close(xmap(jnp.sin, [7, 3], [3, 7], axis_resources={7: "x"})(x), np.sin(x).T)


def test_the_signatures_of_the_first_releases():
    x = rand(4)
    with make_mesh(x=2):
        for resources in ({"i": "x"}, [("i", "x"), ("i", "vectorize")]):
            assert xmap(jnp.sin, I, I, resources)(x).sharding.spec == P("x")


def test_names_that_share_a_resource():
    def body(a, b):
        return lax.psum(a, "i"), lax.psum(b, "i"), lax.all_gather(b, "i"), lax.pmax(b, ("i", "j"))

    a, b, J = rand(4), rand(6), ["j", ...]
    with make_mesh(x=2):
        got = xmap(body, (I, J), ({}, J, J, {}), axis_resources={"i": "x", "j": "x"})(a, b)
    assert_close(got, (a.sum(), 4 * b, np.stack([b] * 4, 1), b.max()))


def test_a_sharded_argument_is_never_gathered():
    mapped = xmap(lambda x: x * lax.psum(x.sum(), "i"), I, I, axis_resources={"i": ("y", "x")})
    with make_mesh(x=2, y=4) as mesh:
        assert collectives_in(mapped, rand(16, 4)) == ["all-reduce"]
        shards = {s.device: s.index[0].start for s in mapped(rand(16, 4)).addressable_shards}
    assert [shards[device] for device in mesh.devices.T.flat] == list(range(0, 16, 2))


@pytest.mark.parametrize(
    ("collective", "expected"),
    [
        (lambda x: lax.all_to_all(x, "i", 0, 0), "all-to-all"),
        (
            lambda x: lax.ppermute(x, "i", [(j, (j + 1) % 8) for j in range(8)]),
            "collective-permute",
        ),
        (lambda x: lax.psum(x, "i", axis_index_groups=[[0, 1, 2, 7], [3, 4, 5, 6]]), "all-reduce"),
        (lambda x: lax.psum_scatter(x, "i"), "reduce-scatter"),
    ],
)
def test_blocks_use_the_matching_device_collective(collective, expected):
    with make_mesh(x=4):
        found = collectives_in(xmap(collective, I, I, axis_resources={"i": "x"}), rand(8, 8))
    assert found == [expected]


@every_layout
def test_the_other_collectives(layout):
    def body(x):
        return (
            lax.pshuffle(x, "i", [3, 1, 2, 0, 7, 4, 5, 6]),
            lax.pswapaxes(x, "i", 0),
            lax.psum_scatter(x, "i"),
            lax.pbroadcast(x, "i", 5),
            lax.ppermute(x > 0, "i", [(0, 7)]),
            lax.all_to_all(x[:, None] * jnp.arange(2), "i", 0, 1),
        )

    x = rand(8, 8)
    only_last = np.concatenate([np.zeros((7, 8), bool), x[:1] > 0])
    spread = x.T[:, None, :] * np.arange(2)[:, None]
    want = x[[3, 1, 2, 0, 7, 4, 5, 6]], x.T, x.sum(0), np.stack([x[5]] * 8), only_last, spread
    assert_close(over(layout, body)(x), want)


@every_layout
def test_a_varying_result_is_that_of_index_zero_on_every_device(layout):
    x = rand(8, 3)
    body = lambda x: {"same": lax.psum(x, "i"), "own": x, "sign": x > 0}
    mapped = over(layout, body, out_axes={})
    with pytest.warns(VaryingResultWarning, match=r"result\['own'\] may vary over 'i'") as caught:
        results = [mapped(x), mapped(x), mapped(x[:, :2])]
    assert len(caught) == 1
    assert "same" not in str(caught[0].message)
    assert caught[0].filename.endswith(("contextlib.py", "test_xmap.py"))
    for shard in results[0]["own"].addressable_shards:
        np.testing.assert_array_equal(shard.data, x[0])
    assert_close(results[0]["sign"], x[0] > 0)


def test_a_warnings_filter_makes_it_the_old_type_error():
    mapped = xmap(jnp.sin, I, {})
    with warnings.catch_warnings():
        warnings.simplefilter("error", VaryingResultWarning)
        for _ in range(2):
            with pytest.raises(TypeError):
                mapped(rand(4))


@pytest.mark.filterwarnings("error")
def test_a_result_that_cannot_vary_costs_nothing():
    def body(w, x):
        steady, moving = lax.scan(lambda c, v: ((2 * c[0], c[1] + v), None), (w, w), x)[0]
        return jax.jit(lambda a, b: (a + 1, b))(steady, moving)

    with make_mesh(x=4):
        mapped = xmap(body, ({}, I), ({}, I), axis_resources={"i": "x"})
        assert collectives_in(mapped, 1.0, rand(4, 3)) == []
        assert_close(mapped(1.0, rand(4, 3)), (9.0, 1 + rand(4, 3).sum(1)))


@every_layout
def test_rows_that_disagree_on_a_branch_or_a_trip_count_still_meet(layout):
    def body(x):
        chosen = lax.cond(x > 0, lambda: lax.psum(x, "i"), lambda: lax.pmax(2 * x, "i"))
        step = lambda c: (c[0] + 1, c[1] + lax.pmean(c[1], "i"))
        return chosen, lax.while_loop(lambda c: c[0] < lax.axis_index("i") % 3, step, (0, x))

    assert_close(over(layout, body)(rand(8)), jax.vmap(body, axis_name="i")(rand(8)))


@every_layout
def test_a_collective_in_a_linear_solver(layout):
    def body(b):
        return lax.custom_linear_solve(lambda v: 2 * v, b, lambda _, v: v / lax.psum(v * v, "i"))

    assert_close(over(layout, body)(rand(8)), rand(8) / (rand(8) ** 2).sum())


@every_layout
def test_typed_keys(layout):
    def body(key):
        passed = lax.ppermute(key, "i", [(j, (j + 1) % 8) for j in range(8)])
        return jax.random.normal(passed), jax.random.split(key)[0], key

    keys = jax.random.split(jax.random.key(0), 8)
    with pytest.warns(VaryingResultWarning):
        normal, split, first = over(layout, body, out_axes=(I, I, {}))(keys)
    assert_close(normal, jnp.roll(jax.vmap(jax.random.normal)(keys), 1))
    assert (split == jax.vmap(jax.random.split)(keys)[:, 0]).all()
    assert first == keys[0]
    assert (soft_pmap(lambda key: key)(keys[:5]) == keys[:5]).all()


def test_x64():
    mapped, x = over("x", lambda x: lax.psum(x, "i") + lax.axis_index("i")), np.full(8, 1 + 1e-12)
    assert mapped(x).dtype == np.float32
    jax.config.update("jax_enable_x64", True)
    try:
        np.testing.assert_allclose(mapped(x), x.sum() + np.arange(8), rtol=1e-15)
    finally:
        jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize(
    "make",
    [
        *(partial(over, layout) for layout in [*LAYOUTS.values(), ("x", SerialLoop(2))]),
        lambda body: lambda x: soft_pmap(body)(x[:5]) + soft_pmap(body, chunk_size=1)(x[5:]).sum(),
        lambda body: lambda x: over("x", xmap(body, ["j"], ["j"], {"j": "y"}))(x.reshape(2, 4)),
    ],
)
def test_debug_print_runs_once_per_real_row(make, capsys):
    def body(x):
        jax.debug.print("row {}", x)
        lax.cond(x > 5, lambda: jax.debug.print("large {}", x), lambda: None)
        lax.while_loop(lambda c: c < 2, lambda c: jax.debug.print("step {}", c) or c + 1, x)
        return x

    jax.block_until_ready(make(body)(np.arange(8)))
    jax.effects_barrier()
    printed = sorted(capsys.readouterr().out.splitlines())
    rows = [f"row {i}" for i in range(8)]
    assert printed == ["large 6", "large 7", *rows, "step 0", "step 1", "step 1"]


def test_serial_loops():
    body = lambda w, x: (w @ x + lax.axis_index("i") * lax.axis_index("j"), 2 * w)
    w, x = rand(3, 3), rand(8, 3, 6)
    want = np.einsum("ab,ibj->jai", w, x) + np.outer(range(6), range(8))[:, None]
    resources = {"i": ("x", "l"), "j": (SerialLoop(3), "y")}
    mapped = xmap(body, ({}, ["i", None, "j"]), (["j", None, "i"], {}), axis_resources=resources)
    with make_mesh(x=2, y=2), serial_loop("l", 2):
        assert_close(mapped(w, x), (want, 2 * w))
        assert [(a.devices, a.steps, a.block) for a in mapped.explain(w, x).axes] == [
            (2, 2, 2),
            (2, 3, 1),
        ]


def temporary_bytes(mapped, *shapes):
    structs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return mapped.lower(*structs).compile().memory_analysis().temp_size_in_bytes


def test_a_loops_memory_follows_its_block():
    body = lambda x: jnp.sort(jnp.outer(x, x).ravel())[5]
    loop = lambda steps: xmap(body, I, I, axis_resources={"i": SerialLoop(steps)})
    short, long = temporary_bytes(loop(4), (16, 128)), temporary_bytes(loop(256), (1024, 128))
    assert long < 1.5 * short


def test_pdot_builds_no_product_per_index():
    mapped = xmap(lambda x, y: pdot(x, y, "k"), (["m", "k"], ["k", "n"]), ["m", "n"], {"k": "x"})
    with make_mesh(x=2):
        assert temporary_bytes(mapped, (128, 256), (256, 128)) < 8 * 128 * 128 * 4
        assert_close(mapped(rand(4, 6), rand(6, 5)), rand(4, 6) @ rand(6, 5))
        one_sided = xmap(lambda x, y: pdot(x, y, "k"), (["k"], ["n"]), ["n"], {"k": "x"})
        assert_close(one_sided(rand(6), rand(5)), rand(6).sum() * rand(5))


def test_a_mapped_function_is_freed_with_what_it_closes_over():
    def use():
        weights = rand(300, 300)
        over("x", lambda x: x @ weights)(rand(8, 300))
        return weakref.ref(weights)

    reference = use()
    jax.clear_caches()
    gc.collect()
    assert reference() is None
