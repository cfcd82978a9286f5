import linecache

import jax
import numpy as np
from jax import lax
from jax.sharding import NamedSharding
from maps.support import make_mesh, no_compilation, rand

from compat import PartitionSpec as P
from compat import SerialLoop, pjit, soft_pmap, xmap

struct = lambda *shape: jax.ShapeDtypeStruct(shape, np.float32)


def test_xmap():
    table = rand(300, 300)

    def step(state, batch):
        return {"w": state["w"] + 1}, lax.psum(state["w"] @ batch, "shard") * table

    mapped = xmap(
        step,
        (["shard", ...], ["batch", ...]),
        (["shard", ...], ["batch", ...]),
        axis_resources={"shard": "mp", "batch": ("dp", SerialLoop(3))},
        donate_argnums=0,
    )
    with make_mesh(dp=2, mp=4) as mesh, no_compilation():
        explanation = mapped.explain({"w": struct(8, 5)}, struct(12, 5))
    assert explanation.arguments[0].sharding == NamedSharding(mesh, P("mp"))
    made, called = explanation.plan.made_at, explanation.plan.called_at
    assert "mapped = xmap(" in linecache.getline(*made)
    assert "mapped.explain(" in linecache.getline(*called)
    assert str(explanation).splitlines() == [
        "xmap(step) on mesh {'dp': 2, 'mp': 4}",
        f"made at {__file__}:{made.line}, called at {__file__}:{called.line}",
        "names:",
        "  'shard': 8 = 4 devices on 'mp' x 1 loop steps x block of 2",
        "  'batch': 12 = 2 devices on 'dp' x 3 loop steps x block of 2",
        "arguments:",
        "  args[0]['w'] (state['w']): float32[8,5], NamedSharding(mesh, P('mp')), "
        "40 bytes per device, donated",
        "  args[1] (batch): float32[12,5], NamedSharding(mesh, P('dp')), 120 bytes per device",
        "results:",
        "  result[0]['w']: float32[8,5], NamedSharding(mesh, P('mp')), 40 bytes per device",
        "  result[1]: float32[12,300,300], NamedSharding(mesh, P('dp')), "
        "2,160,000 bytes per device",
        "collectives:",
        "  psum of float32[] over 'shard', across mesh axes 'mp'",
        "lifted out of the closure:",
        "  constant 0: float32[300,300], NamedSharding(mesh, P()), 360,000 bytes per device",
        "in all: 2,520,200 bytes per device",
    ]


def test_soft_pmap_with_a_remainder():
    (axis,) = soft_pmap(lambda x: x, "i").explain(struct(13)).axes
    assert (axis.name, axis.devices, axis.block, axis.padding) == ("i", 8, 2, 3)


def test_pjit():
    with make_mesh(x=2, y=4):
        explanation = pjit(lambda x: x.sum(0), P("x", "y"), P("y")).explain(struct(4, 8))
    assert [v.bytes_per_device for v in (*explanation.arguments, *explanation.results)] == [16, 8]
    assert "all-reduce" in str(explanation)


def test_many_leaves_are_grouped_by_layout():
    def step(state, x):
        return jax.tree.map(lambda w: w + lax.psum(w * x, "i"), state), x

    state = {"params": [np.ones((4, n), "float32") for n in range(1, 41)]}
    with make_mesh(x=2, y=4):
        axes = ["j", ...], ["i"]
        explanation = xmap(step, axes, axes, {"i": "x", "j": "y"}).explain(state, np.ones(2))
    lines, per_device = str(explanation).splitlines(), 4 * sum(range(1, 41))
    grouped = f"40 leaves, NamedSharding(mesh, P('y')), {per_device:,} bytes per device"
    assert f"  args[0]['params']: {grouped}" in lines
    assert "  psum over 'i', across mesh axes 'x' (40 times)" in lines
    assert f"in all: {2 * (per_device + 4):,} bytes per device" in lines
    assert len(lines) < 20 < 120 < len(explanation.in_full().splitlines())
