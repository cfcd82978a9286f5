from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .old_style import I, count, mesh, old, over, rand, xmap
from .registry import add, program


@program
def pdot_with_positional_dimensions():
    f = lambda x, y: lax.pdot(x, y, "i", pos_contract=((1,), (0,)), pos_batch=((0,), (1,)))
    return over(2, f, rand(4, 2, 3), rand(4, 3, 2, 2), out_axes={})


@program
def pdot_over_two_names():
    with mesh(x=2, y=2):
        f = lambda x, y: lax.pdot(x, y, ("i", "j"))
        mapped = xmap(f, (["i", "j", ...], ["j", "i"]), {}, axis_resources={"i": "x", "j": "y"})
        return mapped(count(4, 2, 3), count(2, 4))


@program
def einsum_with_braces():
    f = lambda x, w: jnp.einsum("k{b,i},kn{i}->n{b}", x, w)
    return over(2, f, rand(2, 4, 3), rand(4, 3, 2), in_axes=(["b", "i", ...], I), out_axes={0: "b"})


@program
def xeinsum_sums_out_lone_axes():
    f = lambda x, y: lax.xeinsum("ab{i},b{j}->{j}", x, y)
    return over(2, f, rand(4, 2, 3), rand(2, 3), in_axes=(I, ["j", ...]), out_axes=["j"])


@program
def index_of_the_extremes():
    f = lambda x: [old(f"_src.lax.parallel.{name}")(x, "i") for name in ("pargmax", "pargmin")]
    return over(2, f, count(6, 4) * 5 % 7, out_axes={})


@program
def pgather_along_names_and_positions():
    pgather, index = old("_src.lax.parallel.pgather"), jnp.array([[3, 0], [1, 2]])
    f = lambda x: (pgather(x, index, "i"), pgather(x, 2 * index, (0, "i")))
    return over(0, f, count(4, 3, 2), out_axes={})


@program
def reductions_by_name():
    reductions = (
        jnp.sum,
        jnp.max,
        jnp.min,
        jnp.mean,
        jnp.var,
        jnp.std,
        old("scipy.special.logsumexp"),
    )
    f = lambda x: [(reduce(x, "i"), reduce(x, (0, "i"), keepdims=True)) for reduce in reductions]
    return over(2, f, rand(4, 2), out_axes={})


@program
def normalisers_by_name():
    f = lambda x: (
        jax.nn.softmax(x, "i"),
        jax.nn.log_softmax(x, ("i", 0)),
        jax.nn.normalize(x, "i"),
    )
    return over(2, f, rand(4, 2))


@program
def one_hot_by_name():
    return over(2, lambda _: jax.nn.one_hot(jnp.array([2, 0, 7]), 4, axis="i"), count(4))


def sample(draw):
    shape = old("core.NamedShape")(2, j=3, i=2)
    f = lambda: draw(jax.random.PRNGKey(5), shape)
    return over(2, f, in_axes=(), out_axes=["i", "j", ...], axis_sizes={"i": 2, "j": 3})


def initializer(name, *args, **options):
    return lambda key, shape: getattr(jax.nn.initializers, name)(*args, **options)(key, shape)


SAMPLERS = {
    "uniform": lambda key, shape: jax.random.uniform(key, shape, minval=-2.0),
    "normal": lambda key, shape: jax.random.normal(key, shape),
    "complex_normal": lambda key, shape: jax.random.normal(key, shape, np.complex64),
    "bernoulli": lambda key, shape: jax.random.bernoulli(key, 0.4, shape),
    "truncated_normal": lambda key, shape: jax.random.truncated_normal(key, -1, 2, shape),
    "randint": lambda key, shape: jax.random.randint(key, shape, 0, 1000),
    "gumbel": lambda key, shape: jax.random.gumbel(key, shape),
    "normal_initializer": initializer("normal", 0.5),
    "uniform_initializer": initializer("uniform"),
    "lecun_normal": initializer("lecun_normal", in_axis="i", out_axis="j"),
    "he_uniform": initializer("he_uniform", in_axis="j", out_axis=0),
    "glorot_normal": initializer("glorot_normal", in_axis=("i", 0), out_axis="j"),
    "variance_scaling": initializer("variance_scaling", 3, "fan_out", "normal", "i", 0),
    "complex_he_normal": initializer("he_normal", "i", "j", dtype=np.complex64),
    "complex_he_uniform": initializer("he_uniform", "i", "j", dtype=np.complex64),
}
for name, draw in SAMPLERS.items():
    add(f"named_shape_{name}", partial(sample, draw))
