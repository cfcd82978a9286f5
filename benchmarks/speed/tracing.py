"""Tracing and lowering a large model, against a hand port with one row on each of 2 devices."""

import jax
import jax.numpy as jnp
from maps import IS_OLD, enter_mesh, grid, hand_port, xmap
from timing import medians

DEVICES = 2


def update(leaves):
    return [0.9 * x + 1 for x in leaves]


def layers(count):
    def model(leaves):
        (x,) = leaves
        for _ in range(count):
            x = jnp.tanh(x @ x) + jax.lax.psum(x, "i")
        return [x]

    return model


def measure():
    if IS_OLD:
        return
    leaf = jax.ShapeDtypeStruct((DEVICES, 4, 4), "float32")
    for count in (300, 3000):
        yield f"{count:,} leaves", lowering(update, [leaf] * count)
    for count in (200, 1000):
        yield f"{count:,} layers", lowering(layers(count), [leaf])


def lowering(body, leaves):
    """Each call wraps the body anew, so that no cache knows it."""
    mesh, spec = grid(i=DEVICES), jax.sharding.PartitionSpec("i")

    def ours():
        with enter_mesh(*mesh):
            xmap(lambda xs: body(xs), (["i", ...],), ["i", ...], {"i": "i"}).lower(leaves)

    def by_hand():
        per_device = lambda xs: [y[None] for y in body([x.squeeze(0) for x in xs])]
        hand_port(per_device, mesh, (spec,), spec).lower(leaves)

    return medians({"ours": ours, "hand port": by_hand}, rounds=5)
