"""Named axes: `shard_map` where each device has one row of an axis, and `vmap` elsewhere."""

import contextlib
import functools
import itertools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from .calls import (
    _as_tuple,
    _Call,
    _constrain,
    _equations,
    _equations_within,
    _has_custom_vjp,
    _is_traced,
    _Plan,
    _traced,
    _without_gradient,
)
from .meshes import thread_resources


def _jax_shard_map(
    f: Callable, mesh: Any, in_specs: Any, out_specs: Any, check: bool = False, auto: Any = ()
) -> Any:
    """Its check is off by default, because it changes the gradients that the body takes."""
    if not hasattr(jax, "shard_map"):
        from jax.experimental.shard_map import shard_map as experimental

        return experimental(f, mesh, in_specs, out_specs, check, frozenset(auto))  # type: ignore
    manual = frozenset(mesh.axis_names) - {*auto} if auto else frozenset()
    specs = {"in_specs": in_specs, "out_specs": out_specs}
    return jax.shard_map(f, mesh=mesh, **specs, axis_names=manual, check_vma=check)


class _Axis(NamedTuple):
    name: Any
    size: int
    # The mesh axes that it is spread over, and the steps of the loop that works through it.
    on: tuple = ()
    steps: int = 1
    # Whether a `custom_vjp` rule is to get each device's own share of a gradient, as in pmap.
    keeps_shares: bool = False


class _NeedsVmap(Exception):
    """In `shard_map` or a loop, a `custom_vjp` rule would get only a share of a gradient from
    outside. And devices that take different branches would meet in different collectives."""


def _plan_named(
    call: _Call, axes: list, in_dims: list, out_dims: Callable, mesh: Any, on_slices: bool
) -> _Plan:
    """A leaf's dims map its axis names to its dimensions. `out_dims` gives the results'."""
    if thread_resources.in_named_map or not any(axis.on for axis in axes):
        mesh, on_slices, axes = None, False, [axis._replace(on=()) for axis in axes]
    manual, outer_mesh, outer_axes = [], mesh, axes
    runs = [mesh.axis_names[mesh.axis_names.index(a.on[0]) :][: len(a.on)] for a in axes if a.on]
    has_same_layout = runs == [axis.on for axis in axes if axis.on]
    # A process can take its slice of a result only if that lies on the program's own mesh.
    if mesh and (has_same_layout or not on_slices) and (renamed := _mesh_of_names(mesh, axes)):
        manual = [axis.name for axis in axes if axis.name in renamed.axis_names]
        mesh, axes = renamed, [a._replace(on=(a.name,) * (a.name in manual)) for a in axes]
        if has_same_layout:  # otherwise the compiler moves the rows on the way in and out
            outer_mesh, outer_axes = mesh, axes
    is_transformed = call.is_transformed

    def sharding(dims: dict) -> Any:
        split = {dims[axis.name]: axis.on for axis in outer_axes if axis.name in dims and axis.on}
        spec = P(*map(split.get, range(max(split, default=-1) + 1)))
        return outer_mesh and NamedSharding(outer_mesh, spec)

    def run(fun: Callable, args: tuple) -> Any:
        over = functools.partial(_over_axes, fun, args, in_dims, out_dims, mesh, is_transformed)
        try:
            leaves, tree, dims = over(axes, manual)
        except _NeedsVmap:
            leaves, tree, dims = over([axis._replace(steps=1) for axis in axes], [])
        return tree.unflatten(map(_constrain, leaves, map(sharding, dims)))

    return _Plan(run, outer_mesh, [*map(sharding, in_dims)], on_slices)


def _mesh_of_names(mesh: Mesh, axes: list) -> Any:
    """The same devices under the body's own axis names. None unless each gets just one row."""
    count = lambda axis: math.prod(mesh.shape[name] for name in axis.on)
    spread = [axis for axis in axes if count(axis) > 1 or (axis.on and axis.size == 1)]
    sizes, left = {}, [*mesh.axis_names]
    while left:
        axis = next((a for a in spread if left[0] in a.on and {*a.on} <= {*left}), None)
        axis = axis or _Axis(f"unused_{len(left)}", mesh.shape[left[0]], (left[0],))
        is_plain = isinstance(axis.name, str) and re.fullmatch(r"[\w .-]+", axis.name, re.ASCII)
        if axis.size != count(axis) or not is_plain:
            return None
        sizes[axis.name], left = axis.size, [name for name in left if name not in axis.on]
    if not spread or any(axis.name not in sizes for axis in spread):
        return None
    return Mesh(mesh.devices.reshape([*sizes.values()]), (*sizes,))


def _over_axes(
    fun: Callable,
    args: tuple,
    in_dims: list,
    out_dims: Callable,
    mesh: Any,
    is_transformed: bool,
    axes: list,
    manual: list,
) -> tuple:
    """Gives the leaves of the results, their structure, and their dims.

    The `manual` names are axes of the mesh. Within, each value has its named dimensions first.
    """
    leaves, in_tree = jax.tree.flatten(args)
    vectorised = [axis for axis in axes if axis.name not in manual]
    order = [*manual, *(axis.name for axis in vectorised)]
    listed = lambda dims, names=order: [name for name in names if name in dims]
    found: dict = {}

    def body(rows: list) -> list:
        def call_fun(*rows: Any) -> list:
            with thread_resources.changed("in_named_map", True):
                results = fun(*in_tree.unflatten(rows))
            found.update(tree=jax.tree.structure(results), dims=out_dims(results))
            return jax.tree.leaves(results)

        jaxpr, run = _traced(call_fun, *rows)
        is_in_parts = any(a.steps > 1 or (a.name in manual and not a.keeps_shares) for a in axes)
        if is_in_parts and (is_transformed or _is_traced(jaxpr.consts)) and _has_custom_vjp(jaxpr):
            raise _NeedsVmap
        _require_same_meaning(jaxpr, mesh if manual else None, manual, vectorised)
        is_vmapped_pmap = any(axis.keeps_shares and axis.size > 1 for axis in vectorised)
        if is_vmapped_pmap and _has_custom_vjp(jaxpr) and _rows_may_share(jaxpr, in_dims):
            refusal = (
                "This pmap runs as a vmap, where a custom_vjp in its body would get the gradient "
                "of all rows. Take the gradient in the body, or call it outside jit and other maps."
            )
            run = functools.partial(_without_gradient, run, refusal)
        results = [*map(jnp.asarray, run())]
        # A result that varies over an axis which out_axes omits is that of index 0.
        varying = _varying(jaxpr, [{*dims} for dims in in_dims], {*manual})
        for at, (names, dims) in enumerate(zip(varying, found["dims"])):
            for name in listed(names - {*dims}, manual):
                results[at] = lax.all_gather(results[at], name)[0]
        return results

    def over_rows(f: Callable, axis: _Axis, rows: list) -> list:
        in_axes = [0 if axis.name in dims else None for dims in in_dims]
        is_own = sum(bool({*axis.on} & {*other.on}) for other in axes) == 1
        results = _vectorise(f, rows, in_axes, axis, axis.on if is_own else None)
        first = lambda x: lax.index_in_dim(x, 0, keepdims=False)
        return [x if axis.name in dims else first(x) for x, dims in zip(results, found["dims"])]

    f: Callable = body
    for axis in reversed(vectorised):
        f = functools.partial(over_rows, f, axis)

    def per_device(blocks: list) -> list:
        leading = lambda dims: tuple(range(len(listed(dims, manual))))
        results = f([lax.squeeze(x, leading(dims)) for x, dims in zip(blocks, in_dims)])
        results = [lax.expand_dims(x, leading(dims)) for x, dims in zip(results, found["dims"])]
        # The specs must be given before the results are known, so these are sorted by their specs.
        own = [tuple(listed(dims, manual)) for dims in found["dims"]]
        return [{at: x for at, x in enumerate(results) if own[at] == spec} for spec in specs]

    def moved(x: Any, dims: dict, is_result: bool) -> Any:
        places = [dims[name] for name in listed(dims)], range(len(dims))
        return jnp.moveaxis(x, *(places[::-1] if is_result else places)) if dims else x

    leaves = [moved(x, dims, False) for x, dims in zip(leaves, in_dims)]
    if manual:
        specs = [some for n in range(len(manual) + 1) for some in itertools.combinations(manual, n)]
        in_specs = [P(*listed(dims, manual)) for dims in in_dims]
        with _as_context(mesh):
            groups = _jax_shard_map(per_device, mesh, (in_specs,), [P(*s) for s in specs])(leaves)
        leaves = jax.tree.leaves({at: x for group in groups for at, x in group.items()})
    else:
        leaves = f(leaves)
    leaves = [moved(x, dims, True) for x, dims in zip(leaves, found["dims"])]
    return leaves, found["tree"], found["dims"]


def _as_context(mesh: Mesh) -> Any:
    """`shard_map` refuses a mesh with other axes than those of a `pjit` around it."""
    if jax.__version_info__ >= (0, 8):
        return jax.sharding.use_abstract_mesh(mesh.abstract_mesh)
    return contextlib.nullcontext()


def _vectorise(f: Callable, rows: list, in_axes: list, axis: _Axis, on: Any) -> list:
    vmap = functools.partial(jax.vmap, f, (in_axes,), spmd_axis_name=on or None)
    if axis.steps > 1:
        # Each step takes every n-th row, so that all devices have work. It lacks the axis name.
        width = axis.size // axis.steps
        split = lambda x, step: x.reshape(width, axis.steps, *x.shape[1:])[:, step]
        block = lambda step: [x if at is None else split(x, step) for x, at in zip(rows, in_axes)]
        try:
            results = lax.map(lambda s: vmap(axis_size=width)(block(s)), jnp.arange(axis.steps))
            return [jnp.swapaxes(x, 0, 1).reshape(axis.size, *x.shape[2:]) for x in results]
        except NameError:  # the body uses the name, and needs all the rows at once
            pass
    return vmap(axis_name=axis.name, axis_size=axis.size)(rows)


def _axis_names(eqn: Any) -> tuple:
    is_sum = eqn.primitive.name in ("psum", "pmax", "pmin")
    return _as_tuple(eqn.params.get("axes" if is_sum else "axis_name"))


def _evens_out(eqn: Any) -> bool:
    is_whole = not eqn.params.get("axis_index_groups")
    return is_whole and eqn.primitive.name in ("psum", "pmax", "pmin", "all_gather")


def _rows_may_share(jaxpr: Any, in_dims: list) -> bool:
    """Whether anything that could have a gradient is the same for all rows."""
    return not all(in_dims) or _is_traced(jaxpr.consts) or any(map(_evens_out, _equations(jaxpr)))


def _is_branch(eqn: Any) -> bool:
    return eqn.primitive.name in ("cond", "while")


def _branches_to_collective(eqn: Any, names: set) -> bool:
    branches = filter(_is_branch, (eqn, *_equations_within(eqn)))
    inside = (each for branch in branches for each in _equations_within(branch))
    return any(names & {*_axis_names(x)} and x.primitive.name != "axis_index" for x in inside)


def _varying(jaxpr: Any, inputs: list, names: set) -> list:
    """For each result, the names that it may vary over. It may raise _NeedsVmap."""
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    known = dict(zip(jaxpr.invars, inputs))
    read: Callable = lambda atoms: [
        set() if isinstance(x, Literal) else known.get(x, set()) for x in atoms
    ]
    for eqn in jaxpr.eqns if names else ():
        kind, operands = eqn.primitive.name, read(eqn.invars)
        varies = set().union(*operands)
        for each in (eqn, *_equations_within(eqn)):
            if not _evens_out(each):
                varies |= names if each.primitive.name == "io_callback" else {*_axis_names(each)}
        if kind in ("jit", "pjit", "checkpoint", "remat2"):
            results = _varying(eqn.params["jaxpr"], operands, names)
        elif kind in ("custom_jvp_call", "custom_vjp_call"):
            results = _varying(eqn.params["call_jaxpr"], operands, names)
        elif kind == "scan" and eqn.params["length"]:  # any operand may come to reach any other
            results = _varying(eqn.params["jaxpr"], [varies] * len(operands), names)
        else:
            deciding = operands[0] if kind == "cond" else varies
            may_part = deciding & names or any(map(_is_branch, _equations_within(eqn)))
            if may_part and _branches_to_collective(eqn, names):
                raise _NeedsVmap
            results = [varies - {*_axis_names(eqn)} if _evens_out(eqn) else varies]
            results *= len(eqn.outvars)
        known.update(zip(eqn.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _require_same_meaning(jaxpr: Any, mesh: Any, manual: list, vectorised: list) -> None:
    """Refuses what JAX would run, but with another result than the old map's."""
    has_copies = mesh is not None and mesh.size > math.prod(mesh.shape[name] for name in manual)
    in_vmap = {axis.name for axis in vectorised if axis.size > 1}
    for eqn in _equations(jaxpr):
        name, over = eqn.primitive.name, _axis_names(eqn)
        is_rbg = name == "rng_bit_generator" or any("rbg" in str(x.aval) for x in eqn.invars[:1])
        if in_vmap and is_rbg:
            problem = "`vmap` draws all rows from the first rbg key. Use threefry keys"
        elif in_vmap & {*over} and eqn.params.get("axis_index_groups"):
            problem = "`vmap` has no axis_index_groups. Use one row on each device, or all_gather"
        elif name == "ppermute" and len(over) > 1:
            is_in_order = mesh is not None and [n for n in mesh.axis_names if n in over] == [*over]
            problem = "" if is_in_order else "ppermute follows the mesh's order. Use one axis"
        elif name == "io_callback" and has_copies:
            problem = "io_callback would run on each copy of a row. Use all axes of the mesh"
        else:
            continue
        if problem:
            raise NotImplementedError(f"This map has no plain form at these sizes: {problem}.")
