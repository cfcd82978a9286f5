"""Inside a body the old rules hold; from outside, gradients are those of vmap."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.test_util import check_grads
from maps.support import LAYOUTS, I, assert_close, make_mesh, over, rand

from compat import SerialLoop, grad, pdot, soft_pmap, value_and_grad, vjp, xmap

every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@every_layout
def test_inside_the_body(layout):
    def body(w, x):
        reduced = lambda f: grad(f, reduce_axes=("i",))(w)
        return [
            jax.grad(lambda x: lax.psum(x, "i"))(x),
            jax.grad(lambda x: lax.all_gather(x, "i").sum())(x),
            jax.grad(lambda w: w * x)(w),
            jax.grad(lambda w: lax.psum(w * x, "i"))(w),
            jax.grad(lambda v: pdot(v, x, "i"))(x),
            reduced(lambda w: w * x),
            reduced(lambda w: lax.psum(w * x, "i")),
            reduced(lambda w: w * x + w**2),
            reduced(jax.jit(lambda w: w * x + w**2)),
            reduced(lambda w: lax.psum(w * x, "i") * x),
            value_and_grad(lambda x: (w * x, x), has_aux=True, reduce_axes=("i",))(x)[1],
            vjp(jnp.negative, w, reduce_axes=("i",))[1](x)[0],
        ]

    # The values of JAX 0.3.17.
    x = np.arange(8.0)
    want = [8, 8, x, 8 * x, x, 28, 224, 34, 34, 6272, 3, -28]
    assert_close(over(layout, body, ({}, I))(3.0, x), [np.broadcast_to(v, 8) for v in want])


@every_layout
@pytest.mark.slow
def test_from_outside_to_second_order(layout):
    def body(w, x):
        total = lax.psum(jnp.sin(w * x), "i")
        return total * x + pdot(x, x * w, "i"), jnp.cos(lax.all_gather(x, "i")).sum() * total

    with make_mesh(x=2, y=2, z=2):
        mapped = xmap(body, ({}, I), (I, {}), axis_resources={"i": layout})
        check_grads(mapped, (np.float32(0.5), rand(8) / 3), 2, atol=3e-2, rtol=3e-2, eps=1e-3)


@jax.custom_vjp
def clipped(x):
    return x


clipped.defvjp(lambda x: (x, None), lambda _, g: (jnp.clip(g, -0.7, 0.7) + 0.01,))


@jax.custom_vjp
def total(x):
    return lax.psum(x, "i")


total.defvjp(lambda x: (total(x), x), lambda x, g: (g * lax.axis_index("i") + lax.pmax(x, "i"),))


@jax.custom_jvp
def steep(x):
    return x


steep.defjvp(lambda xs, ts: (steep(xs[0]), 3 * lax.pmean(ts[0] * xs[0], "i") + ts[0]))

BODIES = {
    "unmapped": lambda w, x: clipped(w) * x,
    "mapped": lambda w, x: clipped(w * x) * x,
    "collective": lambda w, x: total(w * x) * x,
    "jvp": lambda w, x: jax.jit(steep)(w * x) + jax.nn.relu(x),
    "scan": lambda w, x: lax.scan(lambda c, _: (steep(c) * clipped(w), None), x, length=2)[0],
    "cond": lambda w, x: lax.cond(x > 0, lambda v: steep(v) * w, lambda v: 2 * v, x),
}


def gradients(mapped, rows):
    loss = lambda w, x: (mapped(w, x) * rand(rows, seed=1)).sum()
    return jax.grad(loss, (0, 1))(np.float32(1.5), rand(rows))


@pytest.mark.parametrize("name", [name for name in BODIES if name != "cond"])
@pytest.mark.parametrize("layout", [*LAYOUTS, "remainder"])
def test_custom_rules_from_outside(name, layout):
    body = BODIES[name]
    if layout == "remainder":
        mapped, rows = soft_pmap(body, "i", (None, 0)), 13
    else:
        mapped, rows = over(LAYOUTS[layout], body, ({}, I)), 8
    assert_close(gradients(mapped, rows), gradients(jax.vmap(body, (None, 0), 0, "i"), rows))


def test_a_rule_with_a_collective_in_a_branch_is_the_same_in_every_layout():
    body = BODIES["cond"]
    want = gradients(jax.vmap(body, (None, 0), 0, "i"), 8)
    for layout in LAYOUTS.values():
        assert_close(gradients(over(layout, body, ({}, I)), 8), want)


def test_a_shared_value_whose_rule_would_run_once_for_each_block():
    mapped = over(("x", SerialLoop(2)), jax.jit(BODIES["unmapped"]), ({}, I))
    assert_close(gradients(mapped, 8), gradients(jax.vmap(BODIES["unmapped"], (None, 0)), 8))


@pytest.mark.parametrize("name", ["unmapped", "mapped"])
def test_custom_rules_in_a_loop(name):
    mapped = over(("x", SerialLoop(2)), BODIES[name], ({}, I))
    assert_close(gradients(mapped, 8), gradients(jax.vmap(BODIES[name], (None, 0)), 8))


@pytest.mark.parametrize("rows", [16, 10])
def test_a_scan_that_a_late_rule_differentiates(rows):
    def body(w, x):
        step = lambda carry, _: (jnp.sin(carry * w + lax.axis_index("i")), None)
        residual = lambda y: y - lax.scan(step, x, length=2)[0]
        return lax.custom_root(residual, x, lambda f, y: y - f(y), lambda f, y: y)

    want = gradients(jax.vmap(body, (None, 0), 0, "i"), rows)
    assert_close(gradients(soft_pmap(body, "i", (None, 0)), rows), want)


def test_the_jvp_of_a_custom_rule_in_a_loop():
    x = rand(8)
    mapped = over(("x", SerialLoop(2)), jax.nn.relu)
    assert_close(jax.jvp(mapped, (x,), (2 * x,)), (np.maximum(x, 0), np.maximum(2 * x, 0)))


@every_layout
def test_closed_over_values_are_differentiable(layout):
    x = rand(8)
    loss = lambda w: over(layout, lambda v: lax.psum(w * v, "i") * w, out_axes={})(x)
    assert_close(jax.grad(loss)(2.0), 4 * x.sum())
    assert_close(jax.jit(jax.vmap(jax.grad(loss)))(np.arange(2.0)), np.float32([0, 2]) * x.sum())
    assert_close(jax.jvp(jax.checkpoint(loss), (2.0,), (1.0,))[1], 4 * x.sum())


def test_a_nested_map_seen_from_the_outer_body_has_its_true_gradient():
    def outer(w, x, inner_map):
        def loss(w, x):
            rows, mean = inner_map(lambda w, v: (jnp.sin(w * v), lax.pmean(w * v * v, "j")))(w, x)
            return (rows * x).sum() + mean**2

        return jax.grad(loss, (0, 1))(w, x), jax.grad(lambda w: jax.grad(loss)(w, x) ** 2)(w)

    with_xmap = lambda f: xmap(f, ({}, ["j"]), (["j"], {}), axis_resources={"j": ("z", "y")})
    with_vmap = lambda f: jax.vmap(f, (None, 0), (0, None), "j")
    w, x = rand(4), rand(4, 8)
    want = jax.vmap(lambda w, x: outer(w, x, with_vmap))(w, x)
    for layout in ((), "x"):
        assert_close(over(layout, lambda w, x: outer(w, x, with_xmap))(w, x), want, 2e-4)


def test_an_input_on_another_device_can_be_differentiated():
    x = jax.device_put(rand(8), jax.devices()[7])
    assert_close(jax.grad(lambda x: over("x", jnp.sin)(x).sum())(x), np.cos(rand(8)))


def test_pdot_under_plain_vmap():
    x, y = rand(4, 3), rand(4, 3, seed=1)
    dot = lambda x, y: pdot(x, y, "i", pos_contract=((0,), (0,)))
    assert_close(jax.vmap(dot, axis_name="i", out_axes=None)(x, y), (x * y).sum())
    assert_close(jax.vmap(jax.grad(dot), axis_name="i")(x, y), y)


def test_reduce_axes_outside_a_map_names_the_axis():
    with pytest.raises(NameError, match="'i'"):
        grad(jnp.sin, reduce_axes=("i",))(1.0)


@pytest.mark.parametrize("chunk_size", [1, 2, 4])
@pytest.mark.parametrize("total", [lambda x: lax.psum(x, "i"), lambda x: pdot(x, 1.0, "i")])
def test_a_branch_in_an_inner_map_with_a_collective_over_the_outer_name(total, chunk_size):
    def cell(x):
        return lax.cond(x > 0, lambda: total(x**2), lambda: 3 * total(x))

    inner = xmap(cell, ["j"], ["j"], chunk_size=chunk_size)
    whole = jax.vmap(jax.vmap(cell), axis_name="i")
    gradient = lambda f: jax.grad(lambda x: (f(x) * rand(8, 4, seed=1)).sum())(rand(8, 4))
    assert_close(gradient(over("x", inner)), gradient(whole))


@pytest.mark.parametrize("chunk_size", [None, 1, 3])
@pytest.mark.usefixtures("optimised")
def test_no_block_size_changes_a_clipped_gradient(chunk_size):
    clip = jax.custom_vjp(lambda pair: pair)
    clip.defvjp(lambda pair: (pair, None), lambda _, g: ([jnp.clip(x, -1, 1) for x in g],))

    def body(x, w):
        x, w = clip([x, w])  # what follows is large enough for a loop to be chosen
        return jnp.cumsum(jnp.cumsum(jnp.ones((512, 512)) * x * w, 0), 1)[0, 0]

    mapped = soft_pmap(body, "i", (0, None), chunk_size=chunk_size)
    assert jax.jit(jax.grad(lambda w: mapped(np.ones(64, "f"), w).sum()))(1.0) == 1


@pytest.mark.parametrize("chunk_size", [None, 1, 2])
@pytest.mark.parametrize("rows", [32, 13])
def test_a_rule_that_decays_a_shared_weight_does_so_once(rows, chunk_size):
    body = jax.custom_vjp(lambda w, x: w * x)
    body.defvjp(lambda w, x: (w * x, w), lambda w, g: (0.1 * w, g * w))
    mapped = soft_pmap(body, "i", (None, 0), chunk_size=chunk_size)
    assert_close(gradients(mapped, rows), gradients(jax.vmap(body, (None, 0)), rows))


def test_only_a_custom_rule_holds_the_map_that_uses_the_mesh():
    inner = xmap(jnp.cos, ["j"], ["j"], {"j": "x"})
    sine = jax.custom_jvp(jnp.sin)
    sine.defjvp(lambda xs, ts: (jnp.sin(xs[0]), inner(xs[0]) * ts[0]))
    x = rand(3, 4)
    with make_mesh(x=2):
        mapped = xmap(sine, I, I)
        assert_close(jax.jvp(mapped, [x], [np.ones_like(x)])[1], np.cos(x))
        assert_close(jax.grad(lambda x: mapped(x).sum())(x), np.cos(x))
