"""The helpers other than the maps. The values of `take` are those of the real JAX 0.2.12."""

import ast

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from packaging.version import Version

from compat._engine.maps.codegen import helpers
from compat._engine.maps.codegen.plain import functions


def copied(name, version="0.3.1"):
    exec("\n".join(helpers.imports_and_definitions([name], Version(version))), namespace := {})
    return namespace


@pytest.mark.parametrize("name", ["xmap", "pmap", "pjit", "shard_map", "new_mesh", "take"])
def test_a_copy_has_what_it_needs_and_no_other_map(name):
    text = "\n".join(helpers.imports_and_definitions([name], Version("0.3.1")))
    namespace = copied(name)
    assert helpers.names_in(text) & helpers.all_names() <= namespace.keys()
    assert {"xmap", "pmap", "pjit", "shard_map"} & namespace.keys() <= {name}
    imports = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert not any("compat" in ast.unparse(node) or getattr(node, "level", 0) for node in imports)


#: From 0.2.22 on, the gradient is that of the clamped indices.
@pytest.mark.parametrize(("version", "gradient"), [("0.2.12", [0, 0, 1]), ("0.3.1", [1, 0, 2])])
def test_take_clamps_and_counts_from_the_end(version, gradient):
    take, x, indices = copied("take", version)["take"], jnp.arange(3.0), np.array([9, -1, -9])
    assert take(x, indices).tolist() == [2, 2, 0]
    assert jax.grad(lambda x: take(x, indices).sum())(x).tolist() == gradient


def test_take_along_axis_clamps():
    take = lambda x: functions.take_along_axis(x, np.array([9, -1, -9]), 0)
    assert take(jnp.arange(3.0)).tolist() == [2, 2, 0]
    assert jax.grad(lambda x: take(x).sum())(jnp.arange(3.0)).tolist() == [0, 0, 1]


def test_rows_and_released_arrays_meet_any_other():
    devices = jax.devices()
    keys = [jax.random.key(seed) for seed in range(2)]
    x, key = functions.device_put_sharded([*zip(np.eye(2), keys)], devices[:2])
    elsewhere = jax.device_put(np.ones(2), devices[5])
    assert (functions.row_of(x, -1) + elsewhere).tolist() == [1, 2]
    assert (functions.released([x])[0] + elsewhere).tolist() == [[2, 1], [1, 2]]
    assert functions.row_of(key, 1) == keys[1]
    assert functions.row_of({"a": 1}, "a") == 1 and functions.released(devices) is devices


def test_a_replicated_number_stays_weak():
    x = functions.device_put_replicated(2.0, jax.devices()[:2])
    assert (x * jnp.ones(2, "bfloat16")).dtype == "bfloat16"


def test_none_in_the_first_tree_matches_anything():
    assert functions.tree_map(max, [None, 1], [{"a": 1}, 2]) == [None, 2]
