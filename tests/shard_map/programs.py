"""Bodies from `maps/grammar.py` under the old shard_map, with gradients inside and outside.

This file also runs on real old releases, so it imports nothing from compat.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from maps import grammar


def _weights(y):
    return np.linspace(0.5, -1, y.size, dtype="float32").reshape(y.shape)


def pullback(f):
    def pulled_back(x, w):
        y, pull_back = jax.vjp(f, x, w)
        return pull_back(jnp.asarray(_weights(y)))

    return pulled_back


def _second_order(f):
    return jax.grad(lambda x, w: jnp.sin(pullback(f)(x, w)[1]).sum(), (0, 1))


_REVERSE = {"forward_only", "no_derivative", "io", "extreme"}
_FORWARD = {"reverse_only", "no_derivative", "io", "extreme"}
#: What is done to the body, and the terms that JAX does not allow under that.
INSIDE = {
    "none": (lambda f: f, set()),
    "grad by w": (lambda f: jax.grad(lambda x, w: jnp.sin(f(x, w)).sum(), 1), _REVERSE),
    "vjp": (lambda f: lambda x, w: sum(pullback(f)(x, w)), _REVERSE),
    "linearize": (lambda f: lambda x, w: jax.linearize(f, x, w)[1](w, x), _FORWARD),
}
#: The same for the map.
OUTSIDE = {
    "eager": (lambda f: f, set()),
    "jit": (jax.jit, set()),
    "vmap": (lambda f: lambda x, w: jax.vmap(f, (None, 0))(x, jnp.stack([w, w / 2])), {"io"}),
    "jvp": (lambda f: jax.jit(lambda *a: jax.jvp(f, a, a)), _FORWARD),
    "grad": (pullback, _REVERSE),
    "jit of grad": (lambda f: jax.jit(pullback(f)), _REVERSE),
    "grad of jit": (lambda f: pullback(jax.jit(f)), _REVERSE),
    "grad of remat": (lambda f: jax.jit(pullback(jax.checkpoint(f))), _REVERSE),
    "second order": (lambda f: jax.jit(_second_order(f)), _REVERSE),
}
REVERSE_OUTSIDE = list(OUTSIDE)[4:]


class Program(NamedTuple):
    """On the mesh x=2, y=2."""

    term: tuple
    inside: str
    outside: str
    #: The axes of the body's collectives, which also split x; and those that split w.
    axes: tuple
    axes_of_w: tuple
    #: "split" names every axis in out_specs. "mean" averages over `axes`, and omits those.
    #: "claim" omits them without averaging, which check_rep may have to refuse.
    result: str
    check_rep: bool
    #: Whether the devices take different branches.
    diverges: bool


def as_tuples(value):
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def kinds_in(term):
    return {term[0]}.union(*map(kinds_in, term[2:]))


def run(program, shard_map):
    """The leaves of the results, as lists of numbers."""
    axes, size = program.axes, 2 ** len(program.axes)
    inner_map = lambda f, name: jax.vmap(f, axis_name=name)
    world = grammar.World(axes if axes[1:] else axes[0], size, inner_map, [], is_reference=False)

    def body(x, w, numbers):
        row = lambda x, w: grammar.Row(x, w, numbers[0], jnp.bool_(True))
        y = INSIDE[program.inside][0](lambda x, w: grammar.run(world, program.term, row(x, w)))(
            x, w
        )
        return lax.pmean(y, axes) if program.result == "mean" else y

    kept = tuple(axis for axis in program.axes_of_w if axis not in axes)
    mapped = shard_map(
        body,
        Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("x", "y")),
        (P(axes), P(program.axes_of_w or None), P(axes if program.diverges else None)),
        P(("x", "y") if program.result == "split" else kept or None),
        check_rep=program.check_rep,
    )
    x = np.sin(np.arange(1, 2 * size + 1, dtype="float32") * 2)
    w = np.float32([0.75, -0.5, 0.25, 0.625])[: 2 * 2 ** len(program.axes_of_w)]
    numbers = np.arange(1, size + 1, dtype="int32")
    results = OUTSIDE[program.outside][0](lambda x, w: mapped(x, w, numbers))(x, w)
    return [np.asarray(leaf, float).round(6).ravel().tolist() for leaf in jax.tree.leaves(results)]
