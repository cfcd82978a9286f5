"""Nodes that drop their None leaves, as old Haiku's mappings and Chex's dataclasses do."""

import jax
import numpy as np
import pytest
from maps.support import make_mesh

import compat
from compat import PartitionSpec


class Box:
    def __init__(self, **contents):
        self.contents = contents


jax.tree_util.register_pytree_node(
    Box, lambda box: jax.tree.flatten(box.contents), lambda tree, xs: Box(**tree.unflatten(xs))
)
WEIGHTS = np.arange(4096.0)


def body(box, x):
    return Box(sum=box.contents["a"] + box.contents["b"] + x), x + jax.numpy.asarray(WEIGHTS)[3]


MAPS = {
    "pmap": lambda: compat.pmap(body),
    "donating pmap": lambda: compat.pmap(body, donate_argnums=0),
    "soft_pmap": lambda: compat.soft_pmap(body),
    "xmap": lambda: compat.xmap(body, ["i", ...], ["i", ...], axis_resources={"i": "x"}),
    "pjit": lambda: compat.pjit(body, PartitionSpec("x"), PartitionSpec("x")),
}


@pytest.mark.parametrize("kind", MAPS)
def test_a_map_takes_and_gives_such_a_node(kind):
    mapped, x = MAPS[kind](), np.arange(4.0)
    with make_mesh(x=2):
        for _ in range(3):  # the later calls take the fast path
            box, shifted = mapped(Box(a=jax.numpy.asarray(x), b=2 * x), x)
            np.testing.assert_array_equal(box.contents["sum"], 4 * x)
            np.testing.assert_array_equal(shifted, x + 3)


def test_a_compiled_map_does_too():
    x = np.arange(4.0)
    with make_mesh(x=2):
        compiled = MAPS["pjit"]().lower(Box(a=x, b=x), x).compile()
        np.testing.assert_array_equal(compiled(Box(a=x, b=x), x)[0].contents["sum"], 3 * x)
    (box, _), _ = compiled.input_shardings
    assert box.contents["a"].shard_shape((4,)) == (2,)
