"""`mapped.port`. Random programs are in test_properties.py and in tests/port/."""

import ast
import collections
import gc
import re
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P
from maps.support import (
    I,
    assert_close,
    buffers,
    collectives_in,
    from_definition,
    make_mesh,
    no_compilation,
    ported,
    rand,
)

import compat
from compat import SerialLoop, pjit, pmap, soft_pmap, xmap

pytestmark = pytest.mark.filterwarnings("ignore::compat.VaryingResultWarning")
State = collections.namedtuple("State", "weights step")
X, W = rand(2, 4, 3), rand(4, 3, seed=1)
BOTH, ON_MESH = ["i", "j", ...], {"i": "x", "j": "y"}
ROWS = rand(16, 3)


def centre(x):
    return x - lax.pmean(x, "i")


def step(state, x):
    gradient = jax.grad(lambda w: lax.psum((x * w).sum(), "j"))(state["w"])
    return x.sum(), {"w": state["w"] - lax.pmean(gradient, "i"), "n": state["n"] + 1}


#: The map, its arguments, what NumPy gives, and what the port's jaxpr holds.
CASES = {
    "one row on each device": lambda: (
        xmap(step, (["j", ...], BOTH), (I, ["j", ...]), ON_MESH, donate_argnums=0),
        ({"w": W, "n": np.zeros(4)}, X),
        (X[:, 0].sum(-1), {"w": W - 4 * X.mean(0), "n": np.ones(4)}),
        "shard_map",
    ),
    "a local name": lambda: (
        xmap(lambda x: lax.psum(x, ("i", "j")) + x, BOTH, {0: "j", 2: "i"}, {"i": "x"}),
        (X,),
        (X.sum((0, 1)) + X).transpose(1, 2, 0),
        "shard_map",
    ),
    "several rows on each device": lambda: (
        xmap(centre, I, I, {"i": ("y", "x")}),
        (ROWS,),
        ROWS - ROWS.mean(0),
        "('y', 'x')",
    ),
    "no mesh axis": lambda: (xmap(centre, I, I), (ROWS,), ROWS - ROWS.mean(0), "psum[axes=(0,)"),
    "a name that no argument has": lambda: (
        xmap(lambda: lax.axis_index("i"), (), I, {"i": "y"}, axis_sizes={"i": 4}),
        (),
        np.arange(4),
        "shard_map",
    ),
    "a serial loop": lambda: (
        xmap(jnp.sum, I, I, {"i": ("x", SerialLoop(4))}),
        (ROWS,),
        ROWS.sum(1),
        "length=4",
    ),
    "a serial loop with a shared argument": lambda: (
        xmap(lambda x, w: (x * w, x), ({1: "i"}, {}), ({1: "i"}, {}), {"i": SerialLoop(2)}),
        (ROWS.T, W[0]),
        ((ROWS * W[0]).T, ROWS[0]),
        "length=2",
    ),
    "a looped name's size": lambda: (
        xmap(lambda x: x * lax.psum(1, "i"), I, I, {"i": ("x", SerialLoop(2))}),
        (ROWS,),
        16 * ROWS,
        "mul",
    ),
    "a class of the user's in a prefix": lambda: (
        pmap(
            lambda s: State(centre(s.weights), s.step + 1),
            "i",
            in_axes=(State(0, None),),
            out_axes=State(0, None),
        ),
        (State(X.reshape(8, 3), 1),),
        State(X.reshape(8, 3) - X.mean((0, 1)), 2),
        "shard_map",
    ),
    "pmap with a static argument": lambda: (
        pmap(lambda x, n: jnp.tile(x, n), static_broadcasted_argnums=1, out_axes=None),
        (ROWS[:8], 2),
        np.tile(ROWS[0], 2),
        "shard_map",
    ),
    "pmap of an input on other devices": lambda: (
        pmap(centre, "i", devices=jax.devices()[:3:-1]),
        (jax.device_put(W, jax.devices()[0]),),
        W - W.mean(0),
        "div",
    ),
    "soft_pmap": lambda: (soft_pmap(centre, "i"), (ROWS,), ROWS - ROWS.mean(0), "'devices'"),
    "soft_pmap with a remainder": lambda: (
        soft_pmap(centre, "i"),
        (ROWS[:13],),
        ROWS[:13] - ROWS[:13].mean(0),
        "psum[axes=(0,)",
    ),
    "pjit": lambda: (
        pjit(lambda x, n, w: n * x * w["a"], (P("x", "y"), None), P(None, "y"), 1, 0),
        (X, 3, {"a": W, "b": W}),
        3 * X * W,
        "('x', 'y')",
    ),
    "pjit with a constraint": lambda: (
        pjit(lambda x: compat.with_sharding_constraint(2 * x, P("x")), None, None),
        (X,),
        2 * X,
        "sharding_constraint",
    ),
    "pjit of an optimizer's state": lambda: (
        pjit(lambda s: s, (State({"w": P("y"), "b": P()}, {"w": P("y"), "b": P()}),), None),
        (State({"w": W, "b": X}, {"w": W, "b": X}),),
        State({"w": W, "b": X}, {"w": W, "b": X}),
        "'y'",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_port_is_plain_jax_and_gives_the_maps_values(case):
    with make_mesh(x=2, y=4):
        mapped, args, expected, part = CASES[case]()
        source, port = mapped.port(*args), ported(mapped, *args)
    static = [at for at, x in enumerate(args) if type(x) is int]
    assert part in str(jax.make_jaxpr(port, static)(*args))
    imports = [node for node in ast.parse(source).body if not isinstance(node, ast.FunctionDef)]
    assert all(re.match(r"(import|from) (jax|numpy)\b", ast.unparse(node)) for node in imports)
    assert_close(port(*args), expected)


def test_keywords_and_static_keywords():
    mapped = pmap(lambda x, *, y, z: x * y - z)
    assert_close(ported(mapped, W, z=W, y=2 * W)(W, y=3 * W, z=W), 3 * W * W - W)
    with make_mesh(x=2):
        mapped = pjit(lambda x, *, n: jnp.tile(x, n), P("x"), P("x"), static_argnames="n")
        port = ported(mapped, W, n=2)
    assert_close(port(W, n=3), np.tile(W, 3))


def test_it_keeps_the_layout_and_the_donation():
    with make_mesh(x=2, y=4):
        mapped = xmap(lambda x: x + 1, BOTH, BOTH, ON_MESH, donate_argnums=0)
        state, port = mapped(X), ported(mapped, X)
    before, sharding = buffers(state), state.sharding
    result = port(state)
    assert buffers(result) == before and result.sharding.is_equivalent_to(sharding, 3)


@pytest.mark.parametrize("on", [("y", "x"), ("x", "z"), ("z", "x")])
def test_mesh_axes_in_any_order_have_all_collectives(on):
    def body(x):
        pairs = lax.psum(x, "i", axis_index_groups=[[0, 1], [2, 3]])
        return pairs, lax.ppermute(x, "i", [(0, 1), (1, 2)])

    x = np.arange(1.0, 5.0)
    with make_mesh(x=2, y=2, z=2):
        mapped = xmap(body, I, I, {"i": on})
        results = ported(mapped, x)(x)
    assert_close(results, (np.array([3.0, 3, 7, 7]), np.array([0.0, 1, 2, 0])))
    assert results[0].sharding.spec == P(on)


def test_it_holds_for_other_sizes_and_meshes():
    with make_mesh(x=2):
        mapped = xmap(centre, I, I, {"i": "x"})
        port, source = ported(mapped, X), mapped.port(X)
    assert_close(port(ROWS), ROWS - ROWS.mean(0))
    exec(source, namespace := {})
    result = namespace["centre_xmap"](centre, make_mesh(x=8))(ROWS[:8])
    assert_close(result, ROWS[:8] - ROWS[:8].mean(0))
    assert len(result.sharding.device_set) == 8
    with pytest.raises(ValueError, match="does not divide"):
        port(ROWS[:3])


def test_it_holds_for_other_structures():
    scale = lambda x, w: x if w is None else x * w
    square = np.arange(64.0).reshape(8, 8)
    port = ported(pmap(scale, in_axes=(0, None)), square, None)
    assert_close(port(square, square[0]), square * square[0])

    port = ported(pmap(lambda x: x, in_axes=-1, out_axes=-2), W)
    assert_close(port({"a": X}), {"a": X.swapaxes(1, 2)})

    advance = lambda s: State([lax.psum(w, "i") for w in s.weights], s.step)
    with make_mesh(x=4):
        axes = State(I, [...])
        port = ported(xmap(advance, (axes,), axes, {"i": "x"}), State([W], None))
    assert_close(port(State([W] * 3, W)), State([np.tile(W.sum(0), (4, 1))] * 3, W))
    with pytest.raises(ValueError, match="Expected a State"):
        port((W, W))


def test_a_custom_rule_gets_the_whole_gradient_from_outside():
    total = jax.custom_vjp(lambda x: lax.psum(x, "i"))
    total.defvjp(lambda x: (total(x), None), lambda _, g: (g,))
    x = np.arange(8.0, dtype="float32")
    with make_mesh(x=8):
        port = ported(xmap(lambda x: total(x * x), I, {}, {"i": "x"}), x)
        closing = lambda w: ported(xmap(lambda x: total(w * x), I, {}, {"i": "x"}), x)(x)
        assert_close(jax.grad(closing)(1.0), x.sum())
    assert port(x) == 140
    assert_close(jax.grad(port)(x), 2 * x)


def test_a_custom_rule_in_pmap_gets_its_rows_gradient_or_none():
    total = jax.custom_vjp(lambda x: lax.psum(x, "i"))
    total.defvjp(lambda x: (total(x), None), lambda _, g: (g,))
    port, x = from_definition(pmap(lambda x: total(x) * x, "i")), np.float32([1, 2])
    assert jax.grad(lambda x: port(x).sum())(x).tolist() == [4, 5]  # as on JAX 0.2.12

    clip = jax.custom_vjp(lambda w: w)
    clip.defvjp(lambda w: (w, None), lambda _, g: (jnp.minimum(g, 1.5),))
    port = from_definition(pmap(lambda w, x: clip(w) * x, in_axes=(None, 0)))
    assert jax.grad(lambda w: port(w, x).sum())(1.0) == np.minimum(x, 1.5).sum()
    assert jax.jit(port)(2.0, x).tolist() == [2, 4]
    with pytest.raises(NotImplementedError, match="gradient of all rows"):
        jax.grad(lambda w: jax.jit(port)(w, x).sum())(1.0)


def test_a_custom_rule_gets_the_whole_gradient_from_outside_a_loop():
    clip = jax.custom_vjp(lambda w: w)
    clip.defvjp(lambda w: (w, None), lambda _, g: (jnp.minimum(g, 3.0),))
    port = from_definition(xmap(lambda x, w: x * clip(w), (I, {}), I, {"i": SerialLoop(2)}))
    assert jax.grad(lambda w: port(np.ones(4), w).sum())(1.0) == 3


def test_only_a_result_that_varies_costs_communication():
    with make_mesh(x=2):
        even = ported(xmap(jax.jit(lambda x: 2 * lax.psum(x, "i")), I, {}, {"i": "x"}), X)
        uneven = ported(xmap(lambda x: x, I, {}, {"i": "x"}), X)
    assert collectives_in(even, X) == ["all-reduce"]
    for shard in uneven(X).addressable_shards:
        assert_close(np.asarray(shard.data), X[0])


@pytest.mark.parametrize("rows", [2, 4])
def test_maps_within_a_pjit(rows):
    with make_mesh(x=2, y=4):
        inner = from_definition(xmap(centre, I, I, {"i": "x"}))
        rowwise = from_definition(pmap(centre, "i"))
        body = lambda x: rowwise(inner(lax.with_sharding_constraint(2 * x, P("x"))))
        port = from_definition(pjit(body, P("x"), None))
    x = ROWS[:rows]
    assert_close(port(x), 2 * (x - x.mean(0)))
    assert_close(jax.grad(lambda x: (port(x) * ROWS[:rows]).sum())(x), 2 * (x - x.mean(0)))


def test_it_can_be_compiled_ahead():
    lower = from_definition(pjit(abs), lambda x: -x).lower
    gc.collect()
    assert_close(lower(W).compile()(W), -W)


def test_a_map_that_is_made_again_is_not_compiled_again():
    with make_mesh(x=2):
        for make in (lambda: xmap(jnp.sin, I, I, {"i": "x"}), lambda: pjit(jnp.sin, P("x"), None)):
            result = from_definition(make())(X)
            with no_compilation():
                assert_close(from_definition(make())(result), np.sin(np.sin(X)))


def test_the_cache_keeps_no_body_alive():
    body = lambda x: x
    from_definition(pmap(body))(W)
    reference = weakref.ref(body)
    del body
    gc.collect()
    assert reference() is None


def test_a_long_spec_is_shortened_and_can_be_replaced():
    layers = lambda n: {"layers": [W] * n, "step": W}
    specs = {"layers": [P("x")] * 20, "step": P()}
    with make_mesh(x=2):
        source = pjit(abs_of, (specs,), specs).port(layers(20))
    assert source.count('P("x")') == 2
    exec(source, namespace := {})
    assert_close(namespace["abs_of_pjit"](abs_of)(layers(3)), abs_of(layers(3)))
    assert namespace["abs_of_pjit"](abs_of, in_shardings=None, out_shardings=None)(-1) == 1


def abs_of(tree):
    return jax.tree.map(abs, tree)


def test_a_shard_map_keeps_each_devices_own_gradient():
    x = np.arange(4.0, dtype="float32")
    body = jax.grad(lambda w, x: (w * x).sum())
    mapped = compat.shard_map(body, make_mesh(x=4), (P(), P("x")), P("x"))
    assert_close(ported(mapped, x[:1], x)(x[:1], x), x)


@pytest.mark.parametrize("rows", [2, 4])
def test_names_from_the_users_code_stay_text(rows):
    name, key = "\"); raise SystemExit('\\\n", "'''\n"
    body = lambda fun, tree: {key: lax.psum(tree[key], name), "": tree[""]}
    body.__name__ = "import\nos"
    with make_mesh(x=2):
        specs = {key: [name, ...], "": {}}
        mapped = xmap(body, ({}, specs), specs, {name: "x"})
        args = 0, {key: ROWS[:rows], "": W}
        assert_close(
            ported(mapped, *args)(*args), {key: np.tile(ROWS[:rows].sum(0), (rows, 1)), "": W}
        )


def grouped(x):
    return lax.psum(x, "i", axis_index_groups=[[*range(8)], [*range(8, 16)]])


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (lambda x: compat.pdot(x, x, "i"), r"pdot.* Write `lax\.psum"),
        (lambda x: compat.grad(lambda w: w * x[0], reduce_axes=("i",))(1.0), "reduce_axes"),
        (lambda x: compat.with_sharding_constraint(x[:2] * 0, P("y")), "Delete it"),
        (
            lambda x: jax.random.bits(
                jax.random.fold_in(jax.random.key(0, impl="rbg"), lax.axis_index("i"))
            ),
            "rbg",
        ),
        (grouped, "one row of the axis"),
    ],
)
def test_what_has_no_plain_form_is_named_by_its_line(body, advice):
    with make_mesh(x=2, y=2), pytest.raises(NotImplementedError) as raised:
        xmap(body, I, I, {"i": "x"}).port(ROWS)
    raised.match(advice)
    line = int(re.search(r"test_port\.py:(\d+)", str(raised.value))[1])
    assert 0 <= line - body.__code__.co_firstlineno <= 2
