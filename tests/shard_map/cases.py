"""Small old programs, one for each thing that the old shard_map did.

`python tests/shard_map/cases.py` under a real old release adds its results to cases.json.
"""

import json
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=8")

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

RECORDED = Path(__file__).with_suffix(".json")
LINE = Mesh(np.array(jax.devices()[:4]), ("d",))
GRID = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("d", "m"))
X = np.sin(np.arange(16, dtype="float32")).reshape(8, 2)
W = np.float32([0.5, -1.5])
CASES = {}


def case(function):
    """It takes the module `jax.experimental.shard_map`, or something with the same names."""
    CASES[function.__name__] = function
    return function


def loss(w, x):
    return jnp.mean(jnp.tanh(x @ w) ** 2)


def with_vjp(function, backward):
    function = jax.custom_vjp(function)
    function.defvjp(lambda *args: (function(*args), args), backward)
    return function


def summed_forward(axis):
    return with_vjp(lambda x: lax.psum(x, axis), lambda _, g: (g,))


def summed_backward(axis):
    return with_vjp(lambda x: x, lambda _, g: (lax.psum(g, axis),))


def eager_and_jitted(function, *args):
    return function(*args), jax.jit(function)(*args)


# Gradients inside


@case
def data_parallel_step(old):
    step = lambda w, x: lax.pmean(jax.grad(loss)(w, x), "d")
    return eager_and_jitted(old.shard_map(step, LINE, (P(), P("d")), P()), W, X)


@case
def gradient_by_a_closed_over_weight(old):
    step = lambda w: old.shard_map(lambda x: jax.grad(loss)(w, x), LINE, P("d"), P("d"))(X)
    return eager_and_jitted(step, W)


@case
def gradient_by_closed_over_weights_on_the_mesh(old):
    def step(w, table, x):
        def body(x):
            inner = lambda w: lax.scan(lambda c, r: (c + loss(w, x) * r.sum(), None), 0.0, table)[0]
            return lax.pmean(jax.grad(loss)(w, x) + jax.grad(inner)(w) + table[0], "d")

        return old.shard_map(body, LINE, P("d"), P())(x)

    w = jax.device_put(W, NamedSharding(LINE, P()))
    table = jax.device_put(X, NamedSharding(LINE, P("d")))
    outside = jax.grad(lambda *args: jnp.sin(step(*args)).sum(), (0, 1))
    return (
        jax.jit(step)(w, table, X),
        jax.jit(partial(step, w, table))(X),
        jax.jit(outside)(w, table, X),
    )


@case
def gradient_through_psum(old):
    body = jax.grad(lambda w, x: lax.psum(loss(w, x), "d"))
    return jax.jit(old.shard_map(body, LINE, (P(), P("d")), P("d")))(W, X)


@case
def gradient_through_pbroadcast(old):
    body = jax.grad(lambda w, x: loss(old.pbroadcast(w, "d"), x))
    mapped = partial(old.shard_map, body, LINE, (P(), P("d")), P())
    return [eager_and_jitted(mapped(check_rep=check), W, X) for check in (True, False)]


# Gradients outside


@case
def pbroadcast_from_outside(old):
    body = lambda w, x: lax.psum(loss(old.pbroadcast(w, "d"), x), "d")
    mapped = partial(old.shard_map, body, LINE, (P(), P("d")), P())
    return [jax.jit(jax.grad(mapped(check_rep=check)))(W, X) for check in (True, False)]


@case
def megatron(old):
    def body(x, up, down):
        return summed_forward("m")(jnp.tanh(summed_backward("m")(x) @ up) @ down)

    mapped = old.shard_map(body, GRID, (P("d"), P(None, "m"), P("m")), P("d"))
    return jax.jit(jax.grad(lambda *args: jnp.sin(mapped(*args)).sum(), (0, 1, 2)))(X, X.T, X)


@case
def rule_around_psum(old):
    body = lambda x: summed_forward("d")(jnp.sum(x * x))
    mapped = partial(old.shard_map, body, LINE, P("d"), P())
    return [jax.jit(jax.grad(mapped(check_rep=check)))(X) for check in (True, False)]


@case
def clipped_gradient_of_a_weight(old):
    clip = with_vjp(lambda w: w, lambda _, g: (jnp.clip(g, -0.3, 0.3),))
    mapped = old.shard_map(lambda w, x: lax.psum(loss(clip(w), x), "d"), GRID, (P(), P("d")), P())
    return jax.jit(jax.grad(mapped))(W, X)


@case
def forward_rule_that_varies_less(old):
    clip = jax.custom_vjp(lambda w: w + 0.0 * lax.axis_index("d"))
    clip.defvjp(lambda w: (w, None), lambda _, g: (jnp.clip(g, -0.3, 0.3),))
    mapped = old.shard_map(lambda w, x: lax.psum(loss(clip(w), x), "d"), LINE, (P(), P("d")), P())
    return jax.jit(jax.grad(mapped))(W, X)


@case
def rule_after_all_gather(old):
    clip = with_vjp(lambda w: w, lambda _, g: (jnp.tanh(g),))
    body = lambda w, x: lax.psum(loss(clip(lax.all_gather(w, "d", tiled=True)), x), "d")
    return jax.jit(jax.grad(old.shard_map(body, GRID, P("d"), P())))(W, X)


@case
def batched_along_a_mesh_axis(old):
    mapped = old.shard_map(lambda x: lax.psum(jnp.sin(x).sum(), "m"), GRID, P("m"), P())
    return jax.jit(jax.vmap(jax.grad(mapped), spmd_axis_name="d"))(X)


@case
def solver_with_a_collective(old):
    def body(x, w):
        product = lambda v: v + lax.psum(x.T @ (x @ v), "d")
        return jax.scipy.sparse.linalg.cg(product, w, maxiter=2)[0]

    return jax.jit(old.shard_map(body, LINE, (P("d"), P()), P("d")))(X, W)


# Loops and branches that start from constants


@case
def accumulated_gradients(old):
    def body(w, x):
        add = lambda total, row: (total + jax.grad(loss)(w, row), None)
        return lax.pmean(lax.scan(add, jnp.zeros(2), x)[0], "d")

    return eager_and_jitted(old.shard_map(body, LINE, (P(), P("d")), P()), W, X)


@case
def constant_branch(old):
    body = lambda x: lax.cond(x.sum() > 0, lambda: x, lambda: jnp.zeros((2, 2)))
    return jax.jit(old.shard_map(body, LINE, P("d"), P("d")))(X)


@case
def random_draws(old):
    def body(key):
        key = jax.random.fold_in(key, lax.axis_index("d"))
        return jax.random.gamma(key, jnp.ones(2)) > 0, jax.random.key_data(key)

    return jax.jit(old.shard_map(body, LINE, P(), P("d")))(jax.random.PRNGKey(1))


# The check


@case
def false_claim(old):
    return old.shard_map(lambda x: 2 * x, LINE, P("d"), P())(np.ones(4))


@case
def false_claim_along_one_axis(old):
    return jax.jit(old.shard_map(lambda x: lax.psum(x, "d"), GRID, P("d", "m"), P()))(X)


@case
def false_claim_of_a_loop(old):
    body = lambda x: lax.scan(lambda c, _: (c[::-1], None), (x, jnp.ones((2, 2))), None, 1)[0][1]
    return jax.jit(old.shard_map(body, LINE, P("d"), P()))(X)


@case
def false_claim_of_a_callback(old):
    body = lambda w: jax.pure_callback(np.negative, w, w)
    return jax.jit(old.shard_map(body, LINE, P(), P()))(W)


@case
def gathered_result(old):
    body = lambda x: lax.all_gather(x, "d", tiled=True)
    mapped = old.shard_map(body, LINE, P("d"), P())
    return eager_and_jitted(mapped, X), jax.jit(jax.grad(lambda x: jnp.sin(mapped(x)).sum()))(X)


def _doubling():
    from jax.extend.core import Primitive

    primitive = Primitive("double")
    primitive.def_abstract_eval(lambda x: jax.core.ShapedArray(x.shape, x.dtype))
    lowering = jax.interpreters.mlir.lower_fun(lambda x: 2 * x, multiple_results=False)
    jax.interpreters.mlir.register_lowering(primitive, lowering)
    return primitive


@case
def primitive_without_a_rule(old):
    return jax.jit(old.shard_map(_doubling().bind, LINE, P("d"), P("d")))(X)


@case
def primitive_with_the_standard_rule(old):
    primitive = _doubling()
    old.register_standard_check(primitive)
    old.register_standard_rewrite(primitive)
    double = with_vjp(primitive.bind, lambda _, g: (primitive.bind(g),))
    body = lambda w, x: lax.psum(loss(double(w), double(x)), "d")
    return jax.jit(jax.value_and_grad(old.shard_map(body, GRID, (P(), P("d")), P())))(W, X)


# Forms of call


@case
def branch_in_python(old):
    def body(x, scale):
        return x if lax.psum(x, "d")[0, 0] > scale else -x

    mapped = old.shard_map(body, LINE, (P("d"), P()), P("d"))
    return mapped(X, -9.0), mapped(X, 9.0)


@case
def branch_in_python_on_a_shard(old):
    return old.shard_map(lambda x: x if x.sum() > 0 else -x, LINE, P("d"), P("d"))(X)


@case
def argument_without_a_spec(old):
    body = lambda options, x: options["function"](x) * options["count"]
    mapped = partial(
        old.shard_map(body, LINE, (None, P("d")), P("d")), {"function": jnp.sin, "count": 3}
    )
    return eager_and_jitted(mapped, X), jax.grad(lambda x: mapped(x).sum())(X)


@case
def python_state_is_read_once_a_call(old):
    counter = iter(range(1, 9))
    mapped = old.shard_map(lambda x: x * next(counter), LINE, P("d"), P("d"))
    return mapped(X), mapped(X), jax.jit(mapped)(X), jax.jvp(mapped, (X,), (X,)), next(counter)


@case
def partly_automatic(old):
    def body(w, x):
        x = lax.with_sharding_constraint(x, NamedSharding(GRID, P(None, "m")))
        return lax.pmean(jax.grad(loss)(w, x), "d")

    mapped = partial(old.shard_map, body, GRID, (P(), P("d")), P(), auto=frozenset("m"))
    return jax.jit(mapped(check_rep=False))(W, X)


@case
def partly_automatic_and_checked(old):
    body = lambda w, x: lax.pmean(jax.grad(loss)(w, x), "d")
    return jax.jit(old.shard_map(body, GRID, (P(), P("d")), P(), auto=frozenset("m")))(W, X)


@case
def nested(old):
    inner = old.shard_map(
        lambda w, x: lax.pmean(jax.grad(loss)(w, x), "m"), GRID, (P(), P("m")), P(), False
    )
    outer = old.shard_map(inner, GRID, (P(), P("d")), P("d"), False, frozenset("m"))
    return jax.jit(outer)(W, X)


@case
def argument_on_another_mesh(old):
    x = jax.device_put(X, NamedSharding(LINE, P("d")))
    return eager_and_jitted(old.shard_map(lambda x: x * x, GRID, P("m"), P("m")), x)


@case
def inside_pjit(old):
    step = old.shard_map(
        lambda w, x: lax.pmean(jax.grad(loss)(w, x), "d"), GRID, (P(), P("d")), P()
    )
    with old.Mesh(GRID.devices, GRID.axis_names):
        return old.pjit(step, in_shardings=(P(), P("d")), out_shardings=P())(W, X)


def outcome(name, old):
    try:
        leaves = jax.tree_util.tree_leaves(CASES[name](old))
    except Exception as error:
        return type(error).__name__
    return [np.asarray(leaf, float).round(6).ravel().tolist() for leaf in leaves]


def record():
    from jax.experimental import pjit, shard_map

    old = SimpleNamespace(**{**vars(shard_map), "pjit": pjit.pjit})
    table = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    table = {name: {**table.get(name, {}), jax.__version__: outcome(name, old)} for name in CASES}
    lines = (f'"{name}": {json.dumps(values)}' for name, values in table.items())
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
