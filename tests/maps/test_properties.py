"""Random names, sizes, positions, meshes, layouts and collectives, held against `model`.

So is the port of each map.
COMPAT_EXAMPLES=5000 makes it a long run.
"""

import os
import warnings
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from jax import lax
from maps import model
from maps.support import assert_close, from_definition, is_beyond_vmap, make_mesh, rand

from compat import SerialLoop, VaryingResultWarning, soft_pmap, xmap

EXAMPLES = int(os.environ.get("COMPAT_EXAMPLES", 50))
pytestmark = pytest.mark.timeout(180 + 3 * EXAMPLES)
MESHES = [{"x": 2, "y": 2, "z": 2}, {"x": 2, "y": 4}, {"x": 3, "y": 2}, {"x": 4, "y": 1}]


def examples(share):
    return settings(
        max_examples=int(EXAMPLES * share),
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking would compile hundreds of programs
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def index_groups(draw, size):
    length = draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0]))
    order = draw(st.permutations(range(size)))
    return [list(order[start : start + length]) for start in range(0, size, length)]


@st.composite
def operations(draw, names, size):
    """A row's shape, a collective on it, and that collective's model."""
    kinds = ["psum", "pmean", "pmax", "pmin", "index", "gather", "exchange", "scatter", "permute"]
    kind = draw(st.sampled_from([*kinds, "product"]))
    groups = draw(st.none() | index_groups(size))
    count = len(groups[0]) if groups else size
    grouped = partial(model.in_groups, groups=groups)
    options = {"axis_name": names, "axis_index_groups": groups}
    axis, other = draw(st.integers(0, 1)), draw(st.integers(0, 1))
    shape = [2, 3]
    if kind == "index":
        return shape, lambda x: x + lax.axis_index(names), model.add_index
    if kind == "product":
        square = lambda x: model.reduction(jnp.sum)(x @ jnp.cos(x).swapaxes(-1, -2))
        return shape, lambda x: lax.psum(x @ jnp.cos(x).T, names), square
    if kind == "permute":
        pairs = list(enumerate(draw(st.permutations(range(size)))))
        pairs = draw(st.permutations(pairs))[: draw(st.integers(1, size))]
        return shape, lambda x: lax.ppermute(x, names, pairs), model.ppermute(pairs)
    if kind == "gather":
        tiled = draw(st.booleans())
        gather = partial(lax.all_gather, **options, axis=axis, tiled=tiled)
        return shape, gather, grouped(model.all_gather(axis, tiled))
    shape[axis] = count * draw(st.integers(1, 2))
    if kind == "exchange":
        exchange = partial(
            lax.all_to_all, **options, split_axis=axis, concat_axis=other, tiled=True
        )
        return shape, exchange, grouped(model.all_to_all(axis, other))
    if kind == "scatter":
        scatter = partial(lax.psum_scatter, **options, scatter_dimension=axis, tiled=True)
        return shape, scatter, grouped(model.psum_scatter(axis))
    reduce = {"psum": jnp.sum, "pmean": jnp.mean, "pmax": jnp.max, "pmin": jnp.min}[kind]
    return shape, partial(getattr(lax, kind), **options), grouped(model.reduction(reduce))


def checkpointed_gradient(function):
    """The function again, as the gradient of a linear form: gives a recomputing remat."""

    def again(x):
        form = jax.checkpoint(lambda weights: (jnp.sin(weights) * function(x)).sum())
        return jax.grad(form)(jnp.zeros(jax.eval_shape(function, x).shape))

    return again


#: Ways to bury a function without changing it.
NESTINGS = {
    "plain": lambda f: f,
    "jit": jax.jit,
    "remat": jax.checkpoint,
    "recomputed": checkpointed_gradient,
    "scan": lambda f: lambda x: lax.scan(lambda c, v: (c, f(v)), 0, jnp.stack([x, x]))[1][1],
    "cond": lambda f: lambda x: lax.cond(x.sum() > 0, f, lambda v: f(v + 0), x),
    "vmap": lambda f: lambda x: jax.vmap(f)(x[None])[0],
}


@st.composite
def nestings(draw):
    """With whether to take the gradient. Under vmap, none passes between rows that branch apart."""
    name = draw(st.sampled_from(list(NESTINGS)))
    return NESTINGS[name], name != "cond" and draw(st.booleans())


def check(mapped, reference, x, with_gradient, port):
    def value_and_gradient(function, x):
        if not with_gradient:
            return function(x)
        result, pull_back = jax.vjp(function, x)
        return result, pull_back(rand(*result.shape, seed=1))

    want = jax.jit(partial(value_and_gradient, reference))(x)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VaryingResultWarning)
        try:
            got = value_and_gradient(mapped, x)
        except NotImplementedError as error:  # old JAX cannot vmap an all_to_all with groups
            assume(str(error) != "Please open a feature request!")
            raise
        assert_close(got, want, tolerance=2e-4)
    try:
        got = value_and_gradient(port, x)
    except Exception as error:
        if not is_beyond_vmap(error):
            raise
    else:
        assert_close(got, want, tolerance=2e-4)


@pytest.mark.slow
@given(st.data())
@examples(0.7)
def test_xmap_matches_the_model(data):
    draw = data.draw
    mesh = draw(st.sampled_from(MESHES))
    names = draw(st.sampled_from([("i", "j"), ("y", "x"), ("j", frozenset([1]))]))
    dims = draw(st.sampled_from([(0,), (1,), (0, 1), (1, 0)]))
    axes = draw(st.permutations(list(mesh)))
    cut, end = sorted([draw(st.integers(0, len(axes))), draw(st.integers(0, len(axes)))])
    resources = [tuple(axes[:cut]), tuple(axes[cut:end])]
    sizes = [int(np.prod([mesh[a] for a in on])) * draw(st.integers(1, 2)) for on in resources]
    if len(dims) == 1 and draw(st.booleans()):
        resources[1 - dims[0]] += (SerialLoop(2),)
        sizes[1 - dims[0]] *= 2
    spanned = tuple(names[dim] for dim in dims)
    shape, collective, meaning = draw(
        operations(spanned, int(np.prod([sizes[dim] for dim in dims])))
    )
    nest, with_gradient = draw(nestings())
    carried = draw(st.sampled_from([(0, 1), (0, 1), (0,), (1,), ()]))
    listed = draw(st.sampled_from([(0, 1), (0, 1), (0,), (1,), ()]))
    in_at = draw(st.permutations(range(2 + len(carried))))[: len(carried)]
    out_at = draw(st.permutations(range(2 + len(listed))))[: len(listed)]
    as_two_maps = draw(st.booleans()) and (carried, listed) == ((0, 1), (0, 1))

    def reference(x):
        x = jnp.moveaxis(x, in_at, range(len(carried)))
        x = jnp.expand_dims(x, [dim for dim in (0, 1) if dim not in carried])
        x = jnp.broadcast_to(jnp.sin(x), (*sizes, *shape))
        result = jnp.sin(model.over_names(meaning, x, dims))
        result = result[tuple(slice(None) if dim in listed else 0 for dim in (0, 1))]
        return jnp.moveaxis(result, range(len(listed)), out_at)

    def body(x):
        return jnp.sin(nest(collective)(jnp.sin(x)))

    def map_over(function, which, in_axes, out_axes):
        """Takes and gives a pair: a function for the map, and one for its port."""
        own = {"axis_sizes": sizes, "axis_resources": resources}
        own = {option: {names[dim]: values[dim] for dim in which} for option, values in own.items()}
        mapped = xmap(function[0], in_axes, out_axes, **own)
        return mapped, from_definition(mapped, function[1])

    in_axes = {at: names[dim] for at, dim in zip(in_at, carried)}
    out_axes = {at: names[dim] for at, dim in zip(out_at, listed)}
    x = np.moveaxis(rand(*(sizes[dim] for dim in carried), *shape), range(len(carried)), in_at)
    with make_mesh(**mesh):
        if as_two_maps:
            inner_at = lambda at: {at[1] - 1 if at[0] < at[1] else at[1]: names[1]}
            inner = map_over((body, body), [1], inner_at(in_at), inner_at(out_at))
            mapped, port = map_over(inner, [0], {in_at[0]: names[0]}, {out_at[0]: names[0]})
        else:
            mapped, port = map_over((body, body), [0, 1], in_axes, out_axes)
        check(mapped, reference, x, with_gradient, port)


@pytest.mark.slow
@given(st.data())
@examples(0.3)
def test_soft_pmap_matches_the_model(data):
    draw = data.draw
    rows, at = draw(st.integers(1, 20)), draw(st.integers(0, 2))
    shape, collective, meaning = draw(operations("i", rows))
    nest, with_gradient = draw(nestings())

    def reference(x):
        return jnp.sin(meaning(jnp.sin(jnp.moveaxis(x, at, 0))[:, None])[:, 0])

    mapped = soft_pmap(lambda x: jnp.sin(nest(collective)(jnp.sin(x))), "i", at)
    x = np.moveaxis(rand(rows, *shape), 0, at)
    check(mapped, reference, x, with_gradient, from_definition(mapped))
