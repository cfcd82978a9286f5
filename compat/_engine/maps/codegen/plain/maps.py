"""xmap, pmap and soft_pmap."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from .calls import _as_tuple, _Call, _mapped, _passes_slices, _per_leaf, _Plan
from .meshes import SerialLoop, _current_mesh, thread_resources
from .named import _Axis, _plan_named


def xmap(
    fun: Callable,
    in_axes: Any,
    out_axes: Any,
    axis_resources: Any = None,
    *,
    axis_sizes: Any = None,
    donate_argnums: Any = (),
    chunk_size: Any = None,
    mesh: Mesh | None = None,
) -> Any:
    """Maps `fun` over named axes, as nested `vmap`s would, and spreads those over the mesh.

    The form depends on the shapes: `shard_map` if each device gets one row, and otherwise `vmap`
    with `spmd_axis_name`. A collective that `vmap` lacks raises an error. `chunk_size` is ignored.
    """
    pairs = lambda mapping: tuple((mapping or {}).items())
    options = _parsed(in_axes), _parsed(out_axes), pairs(axis_resources), pairs(axis_sizes)
    return _mapped(fun, _plan_xmap, options, donated=_as_tuple(donate_argnums), mesh=mesh)


@dataclasses.dataclass(frozen=True)
class _Names:
    """One entry of xmap's axes: each axis name, with its dimension."""

    dims: tuple


def _parsed(axes: Any) -> Any:
    def is_entry(node: Any) -> bool:
        items = node.values() if type(node) is dict else node
        is_container = type(node) in (dict, list, tuple)
        return is_container and jax.tree_util.all_leaves([x for x in items if x is not None])

    def parse(entry: Any) -> _Names:
        pairs = entry.items() if isinstance(entry, dict) else enumerate(entry or ())
        return _Names(tuple((name, dim) for dim, name in pairs if name not in (None, ...)))

    return jax.tree.map(parse, axes, is_leaf=lambda node: node is None or is_entry(node))


def _plan_xmap(call: _Call, in_axes: Any, out_axes: Any, resources: Any, declared: Any) -> _Plan:
    if any(isinstance(slot, str) for slot in call.slots):
        raise TypeError("xmap takes no keyword arguments.")
    dims_of = lambda axes, tree: [dict(entry.dims) for entry in _per_leaf(axes, tree)]
    leaves, in_dims = jax.tree.leaves(call.args), dims_of(in_axes, call.args)
    env, mesh = thread_resources.env, _current_mesh()
    on_slices, axes = _passes_slices(leaves, mesh), []
    entries = [*jax.tree.leaves(in_axes), *jax.tree.leaves(out_axes), _Names(declared)]
    for name in dict.fromkeys(name for entry in entries for name, _ in entry.dims):
        given = _as_tuple(dict(resources).get(name))
        if any(not isinstance(each, SerialLoop) and each not in env.shape for each in given):
            raise ValueError(f"The axis {name!r} needs {given}. Call it within `use_mesh(mesh)`.")
        on = tuple(each for each in given if each in env.physical_mesh.axis_names)
        parts = math.prod(x.length if isinstance(x, SerialLoop) else env.shape[x] for x in given)
        devices = math.prod(env.shape[each] for each in on)
        hosts = devices // math.prod(env.local_shape[each] for each in on) if on_slices else 1
        sizes = [x.shape[dims[name]] * hosts for x, dims in zip(leaves, in_dims) if name in dims]
        size = _common_size(name, sizes + [n for other, n in declared if other == name])
        if size % parts:
            raise ValueError(f"The axis {name!r} has size {size}, which {given} does not divide.")
        axes.append(_Axis(name, size, on, parts // devices))
    out_dims = lambda results: dims_of(out_axes, results)
    return _plan_named(call, axes, in_dims, out_dims, mesh, on_slices)


def _common_size(name: Any, sizes: list) -> int:
    if len({*sizes}) != 1:
        raise ValueError(f"The axis {name!r} needs one size, but has {sorted({*sizes})}.")
    return sizes[0]


def pmap(
    fun: Callable,
    axis_name: Any = None,
    *,
    in_axes: Any = 0,
    out_axes: Any = 0,
    static_broadcasted_argnums: Any = (),
    devices: Any = None,
    backend: str | None = None,
    axis_size: int | None = None,
    donate_argnums: Any = (),
    global_arg_shapes: Any = None,
) -> Any:
    """Maps `fun` over devices with `shard_map`, one row on each. In another map it is a `vmap`."""
    devices = None if devices is None else tuple(devices)
    options = axis_name, in_axes, out_axes, devices, backend, False
    static, donated = _as_tuple(static_broadcasted_argnums), _as_tuple(donate_argnums)
    return _mapped(fun, _plan_rows, options, static, donated)


def soft_pmap(
    fun: Callable,
    axis_name: Any = None,
    in_axes: Any = 0,
    *,
    backend: str | None = None,
    donate_argnums: Any = (),
    chunk_size: Any = None,
    devices: Any = None,
) -> Any:
    """Maps `fun` over any number of rows, on as many local devices as divide that number.

    It is a `shard_map` if each gets one row, and otherwise a `vmap`. `chunk_size` is ignored.
    """
    options = axis_name, in_axes, 0, None if devices is None else tuple(devices), backend, True
    return _mapped(fun, _plan_rows, options, donated=_as_tuple(donate_argnums))


def _plan_rows(
    call: _Call, name: Any, in_axes: Any, out_axes: Any, devices: Any, backend: Any, soft: bool
) -> _Plan:
    name = "unnamed_rows" if name is None else name

    def dims_of(axes: list, tree: Any, more: int) -> list:
        ranks = (range(len(getattr(x, "shape", ())) + more) for x in jax.tree.leaves(tree))
        return [{} if axis is None else {name: rank[axis]} for axis, rank in zip(axes, ranks)]

    positions = [slot for slot in call.slots if isinstance(slot, int)]
    if type(in_axes) in (tuple, list):  # which has entries for the static arguments too
        in_axes = tuple(in_axes[position] for position in positions)
    by_keyword = _per_leaf(0, call.args[len(positions) :])
    in_dims = dims_of(_per_leaf(in_axes, call.args[: len(positions)]) + by_keyword, call.args, 0)
    pairs = zip(jax.tree.leaves(call.args), in_dims)
    rows = _common_size(name, [x.shape[dims[name]] for x, dims in pairs if dims])

    mesh, size = None, rows
    if rows and not thread_resources.in_named_map:
        devices = _devices_for(rows, devices, backend, soft)
        # One program runs on one list of devices, and the rest of it may want another.
        if not call.is_under_jit or (devices == jax.devices() and not _current_mesh()):
            mesh, size = Mesh(np.array(devices), ("devices",)), rows if soft else len(devices)
    keeps_shares = not soft and None not in jax.tree.leaves(out_axes, lambda axis: axis is None)
    axes = [_Axis(name, size, ("devices",) if mesh else (), keeps_shares=keeps_shares)]
    out_dims = lambda results: dims_of(_per_leaf(out_axes, results), results, 1)
    return _plan_named(call, axes, in_dims, out_dims, mesh, bool(mesh and mesh.is_multi_process))


def _devices_for(rows: int, devices: Any, backend: Any, soft: bool) -> list:
    """Those of all processes, if this one has so many rows."""
    local = jax.local_devices(backend=backend)
    if devices is not None:
        local = [device for device in devices if device.process_index == jax.process_index()]
    if soft:
        return local[: max(n for n in range(1, len(local) + 1) if rows % n == 0)]
    if rows > len(local) or (devices is not None and rows < len(local)):
        raise ValueError(f"pmap got {rows} rows for {len(local)} devices.")
    processes = range(jax.process_count(backend))
    limit = None if rows == len(local) else rows
    return [*(devices or (d for p in processes for d in jax.local_devices(p, backend)[:limit]))]
