"""Bad input, and the type of exception that it raised."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from .old_style import NO_CPU_PJIT, I, P, constrain, count, mesh, old, over, pjit, rand, xmap
from .registry import add

X = count(4, 4)
UNCHECKED = {"0.2.12": "does not check this, and fails by accident or returns garbage"}


def same(x):
    return x


def call(function, in_axes, out_axes, *args, **resources):
    with mesh(x=2, y=2):
        return xmap(function, in_axes, out_axes, axis_resources=resources)(*args)


def call_pjit(function, in_resources, out_resources, *args, **kwargs):
    with mesh(x=2, y=2):
        return pjit(function, in_resources, out_resources)(*args, **kwargs)


def in_another_mesh(x):
    with mesh(z=2):
        return xmap(same, {0: "j"}, {0: "j"})(x)


def loop(length):
    return old("experimental.maps.SerialLoop")(length)


def register(prefix, programs, without=None):
    for name, run in programs.items():
        add(f"{prefix}_{name}", run, raises=True, without=without)


register(
    "xmap",
    {
        "of_a_non_callable": lambda: xmap(3, I, I),
        "integer_as_spec": lambda: xmap(same, 0, I),
        "spec_from_name_to_position": lambda: xmap(same, {"i": 0}, I),
        "list_as_resource": lambda: call(same, I, I, X, i=["x", "y"]),
        "name_repeated_in_a_spec": lambda: xmap(same, ["i", "i"], I),
        "negative_position": lambda: xmap(same, {-1: "i"}, I),
        "empty_out_axes": lambda: xmap(same, I, ()),
        "resource_repeated": lambda: call(same, I, I, X, i=("x", "x")),
        "prefix_mismatch": lambda: call(same, (I, I), I, X),
        "out_prefix_mismatch": lambda: call(same, I, (I, I), X),
        "rank_assertion": lambda: call(same, ["i"], I, X),
        "out_rank_assertion": lambda: call(same, I, ["i"], X),
        "position_beyond_the_input": lambda: call(same, {2: "i"}, I, X),
        "position_beyond_the_result": lambda: call(same, I, {2: "i"}, X),
        "sizes_clash": lambda: call(jnp.add, I, I, count(4), count(6)),
        "size_clashes_with_axis_sizes": lambda: over(0, same, X, axis_sizes={"i": 5}),
        "size_unknown": lambda: call(same, I, I, {}),
        "axis_sizes_indivisible": lambda: over(2, same, {}, axis_sizes={"i": 3}),
        "input_indivisible": lambda: call(same, I, I, count(3), i="x"),
        "keyword_argument": lambda: xmap(same, I, I)(x=X),
        "string_argument": lambda: call(same, {}, {}, "text"),
        "mesh_changed_inside": lambda: call(in_another_mesh, I, I, X, i="x"),
        "one_hot_of_the_wrong_size": lambda: over(
            0, partial(jax.nn.one_hot, num_classes=3, axis="i"), X
        ),
    },
)
register(
    "xmap",
    {
        "mesh_axis_in_a_collective": lambda: call(lambda x: lax.psum(x, "x"), I, I, X, i="x"),
        "resource_missing": lambda: call(same, I, I, X, i="z"),
        "shared_resource_in_an_input": lambda: call(same, ["i", "j"], ["i", "j"], X, i="x", j="x"),
        "shared_resource_in_the_body": lambda: call(
            lambda a, b: lax.psum(a * b, "j"), (I, ["j", ...]), I, X, X, i="x", j="x"
        ),
        "shared_resource_in_a_broadcast": lambda: call(
            lambda a, b: a, (I, ["j", ...]), ["i", "j", ...], X, X, i="x", j="x"
        ),
        "name_reused_inside": lambda: call(xmap(same, I, I), I, I, X),
        "constraint_on_an_occupied_mesh_axis": lambda: call(
            lambda x: constrain(x, P("x")), I, I, X, i="x"
        ),
        "collective_over_a_loop": lambda: call(lambda x: lax.psum(x, "i"), I, I, X, i=loop(2)),
    },
    without=UNCHECKED,
)
register(
    "xmap",
    {"unknown_name_in_out_axes": lambda: call(same, I, ["i", "j"], X)},
    without={**UNCHECKED, "0.3.17": "does not check this"},
)
register(
    "soft_pmap",
    {
        "sizes_clash": lambda: jax.soft_pmap(jnp.add)(rand(8), rand(16)),
        "nothing_mapped": lambda: jax.soft_pmap(same, in_axes=None)(rand(8)),
        "of_a_scalar": lambda: jax.soft_pmap(same)(jnp.float32(1)),
        "prefix_mismatch": lambda: jax.soft_pmap(same, in_axes=(0, 0))(rand(8)),
    },
    without={"0.4.30": "has no soft_pmap"},
)
register(
    "pjit",
    {
        "without_a_mesh": lambda: pjit(same, P("x"), P("x"))(X),
        "unknown_mesh_axis": lambda: call_pjit(same, P("z"), None, X),
        "mesh_axis_repeated": lambda: call_pjit(same, P("x", "x"), None, X),
        "input_indivisible": lambda: call_pjit(same, P("x"), None, count(3)),
        "result_indivisible": lambda: call_pjit(same, None, P("x"), count(3)),
        "spec_longer_than_the_rank": lambda: call_pjit(same, P("x", None), None, count(4)),
        "prefix_mismatch": lambda: call_pjit(same, (None, None), None, X),
        "string_as_spec": lambda: call_pjit(same, "x", None, X),
        "unconstrained_input": lambda: call_pjit(same, P(type(P()).UNCONSTRAINED), None, X),
        "keyword_argument": lambda: call_pjit(same, P("x"), None, x=X),
        "collective_over_a_mesh_axis": lambda: call_pjit(lambda x: lax.psum(x, "x"), None, None, X),
        "constraint_without_a_mesh": lambda: jax.jit(lambda x: constrain(x, P("x")))(X),
        "constraint_with_an_unknown_axis": lambda: call_pjit(
            lambda x: constrain(x, P("z")), None, None, X
        ),
    },
    without=NO_CPU_PJIT,
)
