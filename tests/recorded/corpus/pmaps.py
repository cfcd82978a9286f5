"""pmap. Before JAX 0.8 the runner leaves JAX's own in place, so there these check that one."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .old_style import count, rand
from .registry import add, program

RING = [(0, 1), (1, 2), (2, 3), (3, 0)]


def grid(f):
    return jax.pmap(jax.pmap(f, "j"), "i")


@program
def pmap_collectives():
    def f(x):
        reduced = lax.psum(x, "i"), lax.pmean(x, "i"), lax.pmax(x, "i"), lax.psum(x > 0, "i")
        moved = lax.all_gather(x, "i"), lax.ppermute(x, "i", RING), lax.all_to_all(x, "i", 0, 0)
        return reduced, moved, lax.axis_index("i"), lax.psum(1, "i")

    return jax.pmap(f, "i")(rand(4, 4))


@program
def pmap_axes_keywords_and_static_arguments():
    f = lambda x, n, w, y: {"a": x * n + w + y, "b": lax.psum(x, "i")}
    axes = {"in_axes": (1, None, None), "out_axes": {"a": 1, "b": None}}
    mapped = jax.pmap(f, "i", static_broadcasted_argnums=1, **axes)
    return [mapped(rand(3, 4), n, rand(3), y=rand(4, 3)) for n in (2, 3, 3)]


@program
def pmap_nested_collectives():
    def f(x):
        sums = lax.psum(x, "i"), lax.psum(x, "j"), lax.pmean(x, ("i", "j"))
        others = lax.all_gather(x, "j"), lax.ppermute(x, "j", RING)
        return sums, others, lax.axis_index("i"), lax.axis_index("j")

    return grid(f)(rand(2, 4))


@program
def pmap_nested_groups():
    return grid(lambda x: lax.psum(x, "j", axis_index_groups=[[0, 3], [1, 2]]))(rand(2, 4))


@program
def pmap_three_deep_with_vmap_between():
    f = lambda x: lax.psum(x, ("i", "k")) - lax.psum(x * x, "j")
    return jax.pmap(jax.vmap(jax.pmap(jax.pmap(f, "k"), "j")), "i")(rand(2, 3, 2, 2))


@program
def pmap_inner_ones_of_two_sizes():
    total = jax.pmap(lambda y: lax.psum(y, "j"), "j")
    return jax.pmap(lambda x: total(x[:2]).sum() + total(x))(rand(2, 4))


@program
def pmap_nested_on_chosen_devices():
    inner = jax.pmap(lambda x: lax.psum(x, ("i", "j")) * x, "j")
    return jax.pmap(inner, "i", devices=jax.devices()[2:])(rand(3, 2))


@program
def pmap_gradients_inside():
    loss = lambda w, x: lax.pmean(jnp.sin(w * x), "i")
    return jax.pmap(jax.grad(loss, (0, 1)), "i", in_axes=(None, 0))(1.5, rand(4))


@program
def pmap_gradients_outside():
    f = jax.pmap(lambda w, x: x * lax.psum(jnp.sin(w * x), "i"), "i", in_axes=(None, 0))
    gradient = jax.grad(lambda w, x: (f(w, x) ** 2).sum(), (0, 1))
    return gradient(1.5, rand(4)), jax.jit(gradient)(1.5, rand(8))


@program
def pmap_gradients_at_each_level_of_nesting():
    f, x = lambda y: lax.psum(y * y, ("i", "j")), rand(2, 3)
    between = jax.pmap(jax.grad(lambda x: jax.pmap(f, "j")(x).sum()), "i")
    return grid(jax.grad(f))(x), between(x), jax.grad(lambda x: grid(f)(x)[0, 0])(x)


@program
def pmap_under_remat():
    f = jax.remat(jax.pmap(lambda x: jnp.sin(lax.psum(x * x, "i")), "i"))
    return jax.grad(lambda x: f(x).sum())(rand(4))


@program
def pmap_of_two_sizes_in_one_jit():
    total = jax.pmap(lambda x: lax.psum(x, "i"), "i")
    return jax.jit(lambda x: total(x[:2]).sum() + total(x))(rand(8))


@program
def pmap_around_a_jit_with_a_backend():
    inner = jax.jit(jnp.sin, backend="cpu"), jax.jit(jnp.cos, device=jax.devices()[2])
    return jax.pmap(lambda x: [f(x) for f in inner])(rand(4))


@program
def pmap_results_meet_other_arrays():
    wide, narrow = jax.pmap(jnp.sin)(rand(8, 2)), jax.pmap(jnp.cos)(rand(2, 2))
    placed = jax.device_put(rand(2), jax.devices()[5])
    return jnp.concatenate([wide, narrow]), wide[:2] + narrow, wide[3] * placed, narrow + placed


@program
def pmap_results_by_device():
    y = jax.pmap(lambda x: x + 1)(count(4, 2))
    return list(y), y.device_buffers, y[-1], y[2, 1]


@program(without={"0.2.12": "its CPU backend copied the row to the first device"})
def pmap_row_is_on_its_own_device():
    return jax.pmap(lambda x: x + 1)(count(4, 2))[3].device_buffer.device().id


@program(without={"0.4.30": "had dropped these attributes"})
def pmap_results_tell_their_layout():
    results = [jax.pmap(jnp.sin, out_axes=dim)(rand(4, 2)) for dim in (0, 1)]
    results.append(grid(jnp.sin)(rand(2, 3)))
    return [(str(y.sharding_spec), str(y.indices)) for y in results]


def with_rule(forward, backward):
    f = jax.custom_vjp(forward)
    f.defvjp(lambda x: (forward(x), None), lambda _, g: (backward(g),))
    return f


total = with_rule(lambda x: lax.psum(x, "i"), lambda g: g)
shared = with_rule(lambda x: x, lambda g: lax.psum(g, "i"))
clipped = with_rule(lambda x: x, lambda g: jnp.clip(g, -0.5, 0.5))


def from_outside(body):
    mapped = jax.pmap(body, "i", in_axes=(None, 0))
    return jax.grad(lambda w, x: jnp.sin(mapped(w, x)).sum(), (0, 1))(rand(2) + 1, rand(4, 2))


@program
def pmap_rule_gets_its_rows_cotangent_of_a_shared_result():
    return from_outside(lambda w, x: total(shared(w) * x) * x)


@program
def pmap_rule_gets_its_rows_cotangent_of_a_shared_operand():
    return from_outside(lambda w, x: clipped(w) * x + clipped(lax.pmean(x, "i")) * w)


@program
def pmap_rule_gets_its_rows_cotangent_in_an_inner_pmap():
    mapped = jax.pmap(jax.pmap(lambda x: total(x) * x, "i"), "j")
    return jax.grad(lambda x: jnp.sin(mapped(x)).sum())(rand(2, 4))


for name, run in {
    "too_many_rows": lambda: jax.pmap(jnp.sin)(np.ones(9)),
    "too_many_nested_rows": lambda: grid(jnp.sin)(np.ones((3, 3))),
    "rows_that_differ": lambda: jax.pmap(jnp.add)(np.ones(2), np.ones(3)),
    "fewer_rows_than_devices": lambda: jax.pmap(jnp.sin, devices=jax.devices())(np.ones(2)),
    "static_by_keyword": lambda: jax.pmap(pow, static_broadcasted_argnums=1)(np.ones(2), exp=2),
}.items():
    add(f"pmap_refuses_{name}", run, raises=True)
