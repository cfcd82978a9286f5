"""A grammar of bodies. A term is a tuple such as `("cond", 3, term, term)`; `run` evaluates it.

Every term gives a vector of two floats. Branches and trip counts depend only on integers, so that
rounding cannot send a row another way.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental import io_callback


class Row(NamedTuple):
    x: Any
    #: Shared by all rows.
    w: Any
    number: Any
    #: Whether plain Python would be here for this row. Only the reference looks at it.
    live: Any


@dataclass(frozen=True)
class World:
    name: Hashable
    size: int
    #: From a function and a name to a map over that name.
    inner_map: Callable
    #: Collects the tag and the row's number at each side effect.
    effects: list
    is_reference: bool
    depth: int = 0


#: For each kind of term: how to run it, how many terms it holds, and what it is.
RULES = {}


def rule(arity, *tags):
    def register(function):
        RULES[function.__name__] = function, arity, set(tags)
        return function

    return register


def run(world, term, row):
    kind, number, *parts = term
    return RULES[kind][0](world, row, number, *(partial(run, world, part) for part in parts))


#: What JAX itself does not allow inside each of these.
NOT_INSIDE = {
    "remat": {"io"},
    "custom_jvp": {"io"},
    "custom_jvp_rule": {"io", "effect"},
    "custom_vjp": {"io"},
    "custom_vjp_rule": {"io", "effect"},
    "batching_rule": {"io", "effect", "collective", "index"},
    "root": {"io", "effect", "extreme", "branch", "reverse_only"},
    "linear_solve": {"io", "effect", "extreme"},
    "inner_grad": {"io", "effect", "extreme", "forward_only", "no_derivative"},
    "inner_jvp": {"io", "effect", "extreme", "reverse_only", "no_derivative"},
    "inner_vmap": {"io", "effect"},
    "inner_map": {"io", "effect"},
}


@st.composite
def terms(draw, depth, without=frozenset()):
    """First a group and then a kind, so that no group is crowded out."""
    groups = [group for group in GROUPS if group not in without] if depth else ["leaf"]
    group = draw(st.sampled_from(groups))
    kinds = [kind for kind, (_, _, tags) in RULES.items() if group in tags and not tags & without]
    kind = draw(st.sampled_from(kinds or ["add"]))
    part = terms(depth - 1, without | NOT_INSIDE.get(kind, set()))
    return kind, draw(st.integers(0, 5)), *(draw(part) for _ in range(RULES[kind][1]))


GROUPS = ["control", "collective", "custom", "arithmetic", "control", "callback"]


def _as(value, like):
    return jnp.asarray(value).astype(like.dtype)


def _choice(row, number, count):
    """Mostly one that differs from row to row."""
    source = (row.w[0] > 0).astype(jnp.int32) if number == 0 else row.number // (1 + number % 3)
    return (source + number) % count


def _only_if(row, condition):
    return row._replace(live=row.live & condition)


# Leaves


@rule(0, "leaf")
def mixed(world, row, number):
    return row.x * row.w


@rule(0, "leaf")
def mapped(world, row, number):
    return row.x


@rule(0, "leaf")
def shared(world, row, number):
    return row.w


@rule(0, "leaf", "index")
def index(world, row, number):
    return row.x + _as(lax.axis_index(world.name), row.x) / 8


# Arithmetic


@rule(2, "arithmetic")
def add(world, row, number, left, right):
    return left(row) + right(row)


@rule(2, "arithmetic")
def multiply(world, row, number, left, right):
    return left(row) * jnp.sin(right(row))


@rule(2, "arithmetic")
def compose(world, row, number, first, second):
    return second(row._replace(x=first(row)))


@rule(1, "arithmetic", "not_finite")
def root_of_input(world, row, number, body):
    """Some rows have a zero, whose root has an infinite slope."""
    return body(row) + jnp.sqrt(jnp.abs(row.x) + (row.w - lax.stop_gradient(row.w)))


# Collectives


@rule(1, "collective")
def pmean(world, row, number, body):
    return lax.pmean(body(row), world.name)


@rule(1, "collective", "extreme")
def extreme(world, row, number, body):
    if world.is_reference:  # JAX cannot differentiate pmax
        return (jnp.min if number % 2 else jnp.max)(lax.all_gather(body(row), world.name), 0)
    return (lax.pmin if number % 2 else lax.pmax)(body(row), world.name)


@rule(1, "collective")
def gather(world, row, number, body):
    return lax.all_gather(body(row), world.name)[number % world.size]


@rule(1, "collective")
def permute(world, row, number, body):
    pairs = [(i, (i + number + 1) % world.size) for i in range(world.size)]
    return lax.ppermute(body(row), world.name, pairs)


@rule(1, "collective")
def exchange(world, row, number, body):
    value = body(row)
    parcels = _as(np.linspace(0.5, 1, world.size), value)[:, None] * value
    if world.is_reference:  # vmap gives the wrong shape for a value that all rows share
        parcels = jnp.where(row.number >= 0, parcels, 0)
    if number % 2:
        return lax.psum_scatter(parcels, world.name) / world.size
    return lax.all_to_all(parcels, world.name, 0, 0)[number % world.size]


@rule(1, "collective")
def mean_of_product(world, row, number, body):
    """Each row's product is small, but two of the left factors overflow float16."""
    large = 20_000 * (2 + jnp.tanh(body(row)))
    small = jnp.outer(row.w, row.w) if number % 2 else jnp.outer(row.w, jnp.tanh(row.x))
    return lax.pmean(large @ (small / 16_384), world.name)


# Control flow, calls and transforms


@rule(2, "control", "branch")
def cond(world, row, number, first, second):
    taken = _choice(row, number, 2) == 0
    yes, no = lambda row: first(_only_if(row, taken)), lambda row: second(_only_if(row, ~taken))
    return lax.cond(taken, yes, no, row)


@rule(1, "control", "branch")
def guarded_root(world, row, number, body):
    """The branch would give NaN for the rows that do not take it."""
    taken = _choice(row, number, 2) == 0
    positive = jnp.where(taken, 1, -1).astype(row.x.dtype) * (1 + row.x**2)
    inside = lambda value: jnp.sqrt(value) + body(_only_if(row, taken))
    return lax.cond(taken, inside, lambda value: value * row.w, positive)


@rule(1, "control", "branch")
def switch(world, row, number, body):
    which = _choice(row, number, 3)
    branches = [lambda: row.x, lambda: body(_only_if(row, which == 1)), lambda: row.w]
    return lax.switch(which, branches)


@rule(1, "control", "forward_only")
def while_loop(world, row, number, body):
    trips = _choice(row, number, 3)

    def step(state):
        count, x = state
        return count + 1, jnp.sin(body(_only_if(row._replace(x=x), count < trips)))

    return lax.while_loop(lambda state: state[0] < trips, step, (0, row.x))[1]


@rule(1, "control")
def scan(world, row, number, body):
    def step(carry, shift):
        return jnp.sin(body(row._replace(x=carry + shift))), carry

    start = row.w if number % 2 else row.x
    last, all_before = lax.scan(step, start, jnp.stack([row.x, row.w]), reverse=number > 2)
    return last + all_before[0]


@rule(1, "control")
def jit(world, row, number, body):
    return jax.jit(body)(row)


@rule(1, "control")
def remat(world, row, number, body):
    return jax.checkpoint(body)(row)


@rule(1, "control")
def inner_vmap(world, row, number, body):
    return jax.vmap(lambda x: body(row._replace(x=x)))(jnp.stack([row.x, row.w])).mean(0)


@rule(1, "control")
def inner_map(world, row, number, body):
    name = f"inner{world.depth}"
    body = partial(body.func, replace(world, depth=world.depth + 1), *body.args[1:])

    def cell(x):
        value = body(row._replace(x=x))
        return lax.pmean(value, name) if number % 2 else value

    return world.inner_map(cell, name)(jnp.stack([row.x, row.w]))[1]


@rule(1, "control")
def inner_grad(world, row, number, body):
    return jnp.tanh(jax.grad(lambda x: jnp.sin(body(row._replace(x=x))).sum())(row.x))


@rule(1, "control")
def inner_jvp(world, row, number, body):
    return jnp.tanh(jax.jvp(lambda x: body(row._replace(x=x)), (row.x,), (row.w,))[1])


# Custom rules, each of which differs from the true derivative


def _with_jvp(function, tangent):
    function = jax.custom_jvp(function)
    function.defjvp(lambda rows, dots: (function(*rows), tangent(*rows, *dots)))
    return function


@rule(1, "custom")
def custom_jvp(world, row, number, body):
    if number % 2:
        return _with_jvp(lambda row: body(row), lambda row, dot: (row.w + 2) * dot.w)(row)
    return _with_jvp(lambda row: body(row) + row.x, lambda row, dot: row.x * (dot.x + dot.w))(row)


@rule(1, "custom")
def custom_jvp_rule(world, row, number, body):
    return _with_jvp(lambda row: row.x * row.w, lambda row, dot: body(row) * (dot.x + dot.w))(row)


@rule(1, "custom", "reverse_only")
def custom_vjp(world, row, number, body):
    """Its rule is not linear, and for the shared operand ignores the cotangent."""
    function = jax.custom_vjp(lambda row: body(row))
    function.defvjp(
        lambda row: (function(row), row.w),
        lambda w, g: (Row(jnp.tanh(g), w / 8 if number % 2 else jnp.tanh(g), None, None),),
    )
    return function(row)


@rule(1, "custom", "reverse_only")
def custom_vjp_rule(world, row, number, body):
    function = jax.custom_vjp(lambda row: row.x * row.w)
    function.defvjp(
        lambda row: (row.x * row.w, row),
        lambda row, g: (Row(body(row._replace(x=g)), g, None, None),),
    )
    return function(row)


@rule(1, "custom", "reverse_only")
def clipped_gradient(world, row, number, body):
    """Of a mapped and a shared value together."""
    clip = jax.custom_vjp(lambda pair: pair)
    clip.defvjp(lambda pair: (pair, None), lambda _, g: (jax.tree.map(jnp.tanh, g),))
    x, w = clip((row.x, row.w))
    return body(row._replace(x=x, w=w))


@rule(1, "custom")
def root(world, row, number, body):
    residual = lambda y: 2 * y - body(row)
    return lax.custom_root(residual, row.x, lambda f, y: y - f(y) / 2, lambda f, y: y / 2)


@rule(1, "custom", "sealed")
def linear_solve(world, row, number, body):
    diagonal = lambda: 2 + jnp.sin(body(row))
    solve = lambda _, b: b / diagonal()
    return lax.custom_linear_solve(lambda v: diagonal() * v, row.x, solve, symmetric=True)


@rule(1, "custom", "no_derivative")
def batching_rule(world, row, number, body):
    function = custom_vmap(lambda row: body(row))

    @function.def_vmap
    def batched(size, is_batched, row):
        in_axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(is_batched))
        return jax.vmap(body, in_axes, axis_size=size)(row), True

    return function(row)


# Callbacks


def _note(world, tag, number, live=True):
    if live:
        world.effects.append((tag, int(number)))


@rule(1, "callback", "effect")
def debug(world, row, number, body):
    operands = (row.number, row.live) if world.is_reference else (row.number,)
    jax.debug.callback(partial(_note, world, number), *operands)
    return body(row)


@rule(1, "callback", "effect", "io")
def io(world, row, number, body):
    if world.is_reference:  # vmap has no io_callback in a branch
        return debug(world, row, number, body)
    io_callback(partial(_note, world, number), None, row.number)
    return body(row)


@rule(1, "callback", "no_derivative")
def pure(world, row, number, body):
    value = body(row)
    return jax.pure_callback(np.flip, value, value, vmap_method="sequential")
