"""The helpers other than the maps. The values of `take` are those of the real JAX 0.2.12."""

import ast

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from packaging.version import Version

from compat._commands.port.module import harm_of_replacing, module_text
from compat._commands.verify.ported_process import _Finder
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


def test_the_method_take_stays_numpys_for_a_numpy_array():
    assert functions.take_from(np.array([2**40, 1]), [0], axis=0).tolist() == [2**40]
    assert functions.take_from(jnp.arange(3.0), np.array([9])).tolist() == [2]


@pytest.mark.parametrize(("version", "shape"), [("0.3.17", (1, 3)), ("0.4.13", (3,))])
def test_process_allgather_has_its_old_shape(version, shape, monkeypatch):
    """The shapes are those of the real releases. With several processes, they all stacked."""
    gather = copied("process_allgather", version)["process_allgather"]
    assert gather([np.ones(3)])[0].shape == shape
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(functions.multihost_utils, "process_allgather", lambda x, tiled: tiled)
    assert gather(np.ones(3)) is False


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


@pytest.mark.parametrize("shape", [(), (1, 3)])
def test_a_replicated_number_stays_weak(shape):
    x = functions.device_put_replicated(jnp.full(shape, 2.0), jax.devices()[:2])
    assert x.tolist() == np.full((2, *shape), 2).tolist()
    for each in (x, functions.row_of(x, 1)):
        assert (each * jnp.ones((), "bfloat16")).dtype == "bfloat16"


def test_only_a_weak_array_is_a_scalar():
    values = 1.0, jnp.asarray(1.0), jnp.float32(1), jnp.full(2, 1.0)
    assert [*map(functions.isscalar, values)] == [True, True, False, False]


@pytest.mark.filterwarnings("error")
def test_jit_traces_again_for_another_mesh_and_libraries_see_it():
    from jax._src.mesh import thread_resources as of_jax

    names = copied("use_mesh")
    size = jax.jit(lambda: names["thread_resources"].env.shape["d"])
    for count in (2, 4):
        with names["use_mesh"](jax.sharding.Mesh(jax.devices()[:count], "d")):
            assert size() == of_jax.env.physical_mesh.size == count
    assert of_jax.env.physical_mesh.empty


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_variable_chooses_the_stream(is_asked, monkeypatch):
    monkeypatch.delenv("JAX_THREEFRY_PARTITIONABLE", raising=False)
    if is_asked:
        monkeypatch.setenv("JAX_THREEFRY_PARTITIONABLE", "1")
    monkeypatch.setattr(jax.config, "update", (chosen := {}).__setitem__)
    exec(module_text([], [], Version("0.4.13"), False, True), {})
    assert chosen == {"jax_threefry_partitionable": is_asked}


def test_a_second_port_may_only_add_to_the_module():
    def text(version="0.3.25", stream=False, for_edits=True, used=("xmap",)):
        return module_text(used, [], Version(version), stream, for_edits)

    assert not harm_of_replacing(text(used=["row_of"]), text())
    assert not harm_of_replacing(text(for_edits=False), text("0.5.3", None, for_edits=False))
    assert "another --as" in harm_of_replacing(text(), text("0.4.13"))
    assert "another --as" in harm_of_replacing(text(), text(stream=None))
    assert "edited files import" in harm_of_replacing(text(), text(for_edits=False))


def test_the_check_finds_the_module_only_where_the_program_would(tmp_path, monkeypatch):
    finder = _Finder(False, {"ported": __file__}, {"ported": str(tmp_path.resolve())})
    assert finder.find_spec("ported", None) is None
    monkeypatch.syspath_prepend(tmp_path)
    assert finder.find_spec("ported", None).origin == __file__


def test_none_in_the_first_tree_matches_anything():
    assert functions.tree_map(max, [None, 1], [{"a": 1}, 2]) == [None, 2]
