"""Gradients inside a body follow the old rules; from outside, only where those were right."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .old_style import I, count, over, rand
from .registry import add, program

W = np.float32(1.5)
X = count(4).astype(np.float32) + 1

LOSSES = {
    "psum": lambda w, x: lax.psum(w * x, "i"),
    "pmean_times_row": lambda w, x: lax.pmean(jnp.sin(w * x), "i") * x,
    "per_example": lambda w, x: w * x**2,
    "psum_of_unmapped": lambda w, x: lax.psum(w, "i") * x,
    "mean_by_name": lambda w, x: jnp.mean(w * x, "i") ** 2,
    "pdot": lambda w, x: lax.pdot(w * x, x, "i"),
}


def inner_gradient(devices, loss, **options):
    return over(devices, jax.grad(loss, (0, 1), **options), W, X, in_axes=({}, I))


for name, loss in LOSSES.items():
    for devices in (0, 2, 4):
        add(
            f"inner_gradient_of_{name}_on_{devices}_devices", partial(inner_gradient, devices, loss)
        )
    add(f"reduced_gradient_of_{name}", partial(inner_gradient, 2, loss, reduce_axes=("i",)))


@program
def inner_gradient_of_all_gather():
    return inner_gradient(4, lambda w, x: (lax.all_gather(w * x, "i") * X).sum() * x)


@program
def inner_gradient_of_ppermute():
    ring = [(j, (j + 1) % 4) for j in range(4)]
    return inner_gradient(4, lambda w, x: lax.ppermute(w * x, "i", ring) * x)


@program
def inner_gradient_through_scan_and_remat():
    layer = jax.checkpoint(lambda w, h: jnp.tanh(lax.pmean(w * h, "i") - h))
    step = lambda w: lambda h, _: (layer(w, h), None)
    return inner_gradient(2, lambda w, x: lax.scan(step(w), x, None, length=2)[0])


@program
def inner_gradient_through_custom_rules():
    total = jax.custom_vjp(lambda x: lax.psum(x, "i"))
    total.defvjp(lambda x: (total(x), None), lambda _, g: (g,))
    share = jax.custom_vjp(lambda x: x)
    share.defvjp(lambda x: (x, None), lambda _, g: (lax.pmean(g, "i"),))
    return inner_gradient(4, lambda w, x: total(share(w) * x) ** 2)


@program
def reduced_value_and_gradient_with_aux():
    loss = lambda params, x: (jnp.tanh(x @ params["w"]) * params["b"], x.sum())
    f = jax.value_and_grad(loss, has_aux=True, reduce_axes=("i",))
    return over(2, f, {"w": rand(3), "b": W}, rand(4, 3), in_axes=({}, I), out_axes=(I, {}))


@program
def reduced_vjp():
    f = lambda w, x: jax.vjp(jnp.multiply, w, x, reduce_axes=("i",))[1](x)
    return over(2, f, W, X, in_axes=({}, I), out_axes=({}, I))


@program
def forward_mode_from_outside():
    f = lambda x: over(2, lambda v: lax.psum(v**2, "i") * v, x)
    return jax.jvp(f, (X,), (X[::-1],))


@program(without={"0.3.17": "counts a psum's gradient once per index"})
def reverse_mode_from_outside():
    return jax.grad(lambda x: over(0, lambda v: lax.psum(v, "i") * v, x).sum())(X)


@program
def shared_weight_from_outside():
    return jax.grad(lambda w: over(0, LOSSES["per_example"], w, X, in_axes=({}, I)).sum())(W)


@program
def pdot_from_outside():
    return jax.grad(lambda x: over(0, lambda v: lax.pdot(v, v, "i"), x, out_axes={}))(X)
