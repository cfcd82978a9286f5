"""The steps that xmap and soft_pmap share, from layouts and specs to a program."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding
from jax.tree_util import PyTreeDef

from .._errors import listed
from .._lowering.block_choice import choose_blocks
from .._lowering.constants import Constants, surface_constants
from .._lowering.cost import Hardware
from .._lowering.flow import Analysis, Flow
from .._lowering.interpreter import IN_ANY_MAP, UNDER_TRANSFORMS
from .._lowering.jaxprs import struct
from .._lowering.named_map import NamedMap
from .._lowering.plan import Layout, MeshAxis, Plan
from .._lowering.position import Position
from .._lowering.specs import AxisSpec
from .._lowering.tracing import Scope, trace
from .program import Program
from .request import Request
from .trees import namer

#: One size for every name that can be looped, or pairs of name and size.
ChunkSize = int | tuple[tuple[Hashable, int], ...] | None


@dataclass(frozen=True, eq=False)
class Body:
    """A traced body, and the arguments that it was traced for."""

    jaxpr: ClosedJaxpr
    scopes: tuple[Scope, ...]
    in_avals: Sequence[jax.ShapeDtypeStruct]
    in_specs: Sequence[AxisSpec]
    out_tree: PyTreeDef


def parse_chunk_size(chunk_size: int | Mapping[Hashable, int] | None) -> ChunkSize:
    if isinstance(chunk_size, Mapping):
        return tuple((name, _positive(size)) for name, size in chunk_size.items())
    return None if chunk_size is None else _positive(chunk_size)


def _positive(size: Any) -> int:
    if not hasattr(size, "__index__") or size < 1:
        raise ValueError(f"chunk_size counts rows, so it is a whole number from 1; got {size!r}.")
    return operator.index(size)


def trace_body(
    request: Request, scope: Scope, avals: Sequence[Any], specs: Sequence[AxisSpec]
) -> Body:
    scopes = (*request.scopes, scope)
    rows = [struct(aval, spec.positional(aval.shape)) for aval, spec in zip(avals, specs)]
    jaxpr, out_tree = trace(request.body(), rows, scopes)
    return Body(surface_constants(jaxpr, scopes), scopes, avals, specs, out_tree)


def build_program(
    request: Request,
    body: Body,
    out_specs: Sequence[AxisSpec],
    layouts: Sequence[Layout],
    mesh: Mesh | None,
    chunk_size: ChunkSize,
    without_mesh: Sharding | None = None,
) -> Program:
    """`without_mesh` is where to run if it turns out that no mesh axis is used."""
    nested = any(scope.is_named for scope in request.scopes)
    plan = _plan(layouts, mesh, nested)
    flow = _analyse(request, body, out_specs, plan)
    used = {axis for lay in layouts for axis in lay.mesh_axes}
    used.update(axis for layout in plan.ordered(flow.mentions) for axis in layout.mesh_axes)
    if nested or not used:
        # The outermost map alone has a shard_map, and that spans the whole mesh.
        plan = replace(plan, mesh_shape={a: n for a, n in plan.mesh_shape.items() if a in used})
        mesh = None
    plan = _with_chunks(plan, flow, chunk_size)
    device = mesh.devices.flat[0] if mesh else next(iter(_device_set(without_mesh)))
    rewrites = IN_ANY_MAP if request.at_top_level else UNDER_TRANSFORMS
    plan = choose_blocks(Position(plan, rewrites, body.scopes), flow, Hardware.of(device, mesh))

    in_labels = [spec.labels(aval.ndim) for spec, aval in zip(body.in_specs, body.in_avals)]
    out_rows = list(zip(out_specs, body.jaxpr.out_avals))
    out_labels = [spec.labels(aval.ndim + len(spec.names)) for spec, aval in out_rows]
    named_map = NamedMap(flow, plan, mesh, in_labels, out_labels, body.scopes)
    constants = Constants.of(body.jaxpr)

    def sharding(labels: Any) -> Sharding | None:
        return NamedSharding(mesh, named_map.partition(labels)) if mesh else without_mesh

    return Program(
        lambda lifted, leaves, transformed: named_map(constants.merge(lifted), leaves, transformed),
        constants,
        mesh,
        body.in_avals,
        list(map(sharding, in_labels)),
        body.out_tree,
        [_whole(aval, labels, plan) for aval, labels in zip(body.jaxpr.out_avals, out_labels)],
        list(map(sharding, out_labels)),
        NamedSharding(mesh, PartitionSpec()) if mesh else without_mesh,
        named_map,
        _varying_results(request, body, named_map),
    )


def _device_set(sharding: Sharding | None) -> Any:
    return sharding.device_set if sharding else jax.local_devices()


def _plan(layouts: Sequence[Layout], mesh: Mesh | None, nested: bool) -> Plan:
    """Besides the user's names, a plan binds each mesh axis for the maps nested in the body."""
    shape = dict(mesh.shape) if mesh else {}
    reach = {axis: MeshAxis(axis) if nested else axis for axis in shape}
    for_inner = [Layout(MeshAxis(axis), size, (reach[axis],), size) for axis, size in shape.items()]
    return Plan(
        {layout.name: layout for layout in (*layouts, *for_inner)},
        {reach[axis]: size for axis, size in shape.items()},
    )


def _analyse(request: Request, body: Body, out_specs: Sequence[AxisSpec], plan: Plan) -> Flow:
    analysis = Analysis(plan)
    inputs = [frozenset(spec.names) for spec in body.in_specs]
    for leaf, names in enumerate(inputs):
        if plan.clash(names):
            analysis.require_compatible(names, f"{request.path(leaf)} of {request.title}")
    flow = analysis.flow(body.jaxpr, inputs)
    path = namer("result", body.out_tree)
    for leaf, (spec, aval) in enumerate(zip(out_specs, body.jaxpr.out_avals)):
        if reason := spec.misfit(aval.ndim + len(spec.names)):
            raise ValueError(
                f"{request.title}: {path(leaf)} has shape {aval.shape} in the body, plus "
                f"{len(spec.names)} named dimensions, but its out_axes {reason}."
            )
        if plan.clash(names := flow.outputs[leaf].union(spec.names)):
            analysis.require_compatible(names, f"{path(leaf)} of {request.title}, by its out_axes")
    return flow


def _with_chunks(plan: Plan, flow: Flow, chunk_size: ChunkSize) -> Plan:
    if isinstance(chunk_size, int):
        names = [layout.name for layout in plan.logical if not layout.loops]
        # With no free name, ask for all: the collective then says why that cannot be.
        free = [name for name in names if name not in flow.crosses] or names
        chunk_size = tuple((name, chunk_size) for name in free)
    for name, size in chunk_size or ():
        plan = plan.with_chunk(name, size)
    return plan


def _whole(row: Any, labels: Sequence[Hashable | None], plan: Plan) -> jax.ShapeDtypeStruct:
    sizes = iter(row.shape)
    return struct(row, [next(sizes) if n is None else plan.layouts[n].size for n in labels])


def _varying_results(request: Request, body: Body, named_map: NamedMap) -> str | None:
    omitted = [
        (leaf, names)
        for leaf, (varies, labels) in enumerate(zip(named_map.flow.outputs, named_map.out_labels))
        if (names := [lay.name for lay in named_map.plan.ordered(varies.difference(labels))])
    ]
    if not omitted:
        return None
    path = namer("result", body.out_tree)
    shown = "; ".join(f"{path(leaf)} may vary over {listed(names)}" for leaf, names in omitted[:5])
    more = f"; and so may {len(omitted) - 5} more" * (len(omitted) > 5)
    return (
        f"{request.title}: {shown}{more}. As out_axes omits that, you get the value at index 0. "
        "List the name in out_axes, or reduce over it, for example with lax.pmean."
    )
