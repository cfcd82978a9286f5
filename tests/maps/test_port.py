"""`mapped.port`. test_properties.py also holds the port of each random program to its model."""

import ast
import collections
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P
from maps.support import I, assert_close, buffers, make_mesh, ported, rand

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


#: The map, its arguments, what NumPy gives, and what the source must hold.
CASES = {
    "one row on each device": lambda: (
        xmap(step, (["j", ...], BOTH), (I, ["j", ...]), ON_MESH, donate_argnums=0),
        ({"w": W, "n": np.zeros(4)}, X),
        (X[:, 0].sum(-1), {"w": W - 4 * X.mean(0), "n": np.ones(4)}),
        'shard_map|("i", "j"))|in_specs = (P("j"), P("i", "j"))|donate_argnums=0',
    ),
    "a local name": lambda: (
        xmap(lambda x: lax.psum(x, ("i", "j")) + x, BOTH, {0: "j", 2: "i"}, {"i": "x"}),
        (X,),
        (X.sum((0, 1)) + X).transpose(1, 2, 0),
        'shard_map|axis_name="j"',
    ),
    "several rows on each device": lambda: (
        xmap(centre, I, I, {"i": ("y", "x")}),
        (ROWS,),
        ROWS - ROWS.mean(0),
        'spmd_axis_name=("y", "x")|in_shardings',
    ),
    "no mesh axis": lambda: (xmap(centre, I, I), (ROWS,), ROWS - ROWS.mean(0), "jax.vmap"),
    "a name that no argument has": lambda: (
        xmap(lambda: lax.axis_index("i"), (), I, {"i": "y"}, axis_sizes={"i": 4}),
        (),
        np.arange(4),
        'assert mesh.shape["i"] == 4',
    ),
    "a serial loop": lambda: (
        xmap(jnp.sum, I, I, {"i": ("x", SerialLoop(4))}),
        (ROWS,),
        ROWS.sum(1),
        "shard_map|lax.map|batch_size=rows // 4",
    ),
    "a serial loop with a shared argument": lambda: (
        xmap(lambda x, w: (x * w, x), ({1: "i"}, {}), ({1: "i"}, {}), {"i": SerialLoop(2)}),
        (ROWS.T, W[0]),
        ((ROWS * W[0]).T, ROWS[0]),
        "lax.map",
    ),
    "a looped name's size": lambda: (
        xmap(lambda x: x * lax.psum(1, "i"), I, I, {"i": ("x", SerialLoop(2))}),
        (ROWS,),
        16 * ROWS,
        "jax.vmap",
    ),
    "a class of the user's in a prefix": lambda: (
        pmap(
            lambda s: State(centre(s.weights), s.step + 1),
            "i",
            in_axes=(State(0, None),),
            out_axes=State(0, None),
        ),
        (State(W, 1),),
        State(W - W.mean(0), 2),
        "shard_map",
    ),
    "pmap with a static argument": lambda: (
        pmap(lambda x, n: jnp.tile(x, n), static_broadcasted_argnums=1, out_axes=None),
        (W, 2),
        np.tile(W[0], 2),
        "shard_map|static_argnums=1|devices=None",
    ),
    "pmap of an input on other devices": lambda: (
        pmap(centre, "i", devices=jax.devices()[:3:-1]),
        (jax.device_put(W, jax.devices()[0]),),
        W - W.mean(0),
        "[7, 6, 5, 4]",
    ),
    "soft_pmap": lambda: (soft_pmap(centre, "i"), (ROWS,), ROWS - ROWS.mean(0), "spmd_axis_name"),
    "soft_pmap with a remainder": lambda: (
        soft_pmap(centre, "i"),
        (ROWS[:13],),
        ROWS[:13] - ROWS[:13].mean(0),
        "one device",
    ),
    "pjit": lambda: (
        pjit(lambda x, n, w: n * x * w["a"], (P("x", "y"), None), P(None, "y"), 1, 0),
        (X, 3, {"a": W, "b": W}),
        3 * X * W,
        'in_shardings = (on("x", "y"), on())|static_argnums=1|donate_argnums=0',
    ),
    "pjit with a constraint": lambda: (
        pjit(lambda x: compat.with_sharding_constraint(2 * x, P("x")), None, None),
        (X,),
        2 * X,
        "for the constraints",
    ),
    "pjit of an optimizer's state": lambda: (
        pjit(lambda s: s, (State({"w": P("y"), "b": P()}, {"w": P("y"), "b": P()}),), None),
        (State({"w": W, "b": X}, {"w": W, "b": X}),),
        State({"w": W, "b": X}, {"w": W, "b": X}),
        """{"['b']": P(), "": P("y")}""",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_port_is_plain_jax_and_gives_the_maps_values(case):
    with make_mesh(x=2, y=4):
        mapped, args, expected, parts = CASES[case]()
        source, port = mapped.port(*args), ported(mapped, *args)
    for part in parts.split("|"):
        assert part in source.replace("""{"['w']": P("y"), "": P()}""", parts)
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


def test_other_sizes_work_or_fail_loudly():
    with make_mesh(x=2):
        mapped = xmap(centre, I, I, {"i": "x"})
        for_many, for_one = ported(mapped, ROWS), ported(mapped, X)
    assert_close(for_many(X), X - X.mean(0))
    assert_close(for_one(W[:2]), W[:2] - W[:2].mean(0))
    with pytest.raises(ValueError, match="squeeze"):
        for_one(ROWS)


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
        (grouped, "as large as its number of devices"),
    ],
)
def test_what_has_no_plain_form_is_named_by_its_line(body, advice):
    with make_mesh(x=2, y=2), pytest.raises(NotImplementedError) as raised:
        xmap(body, I, I, {"i": "x"}).port(ROWS)
    raised.match(advice)
    line = int(re.search(r"test_port\.py:(\d+)", str(raised.value))[1])
    assert 0 <= line - body.__code__.co_firstlineno <= 2
