"""The steps that xmap, pmap and soft_pmap share, from layouts and specs to a program."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from ... import _jax
from ..._errors import listed
from ..._settings import settings
from ..lowering.constants import Constants
from ..lowering.jaxprs import struct
from ..lowering.primitives import rule_for
from ..lowering.stage1_plan.layouts import Labels, Layout, Plan, make_plan, mesh_axes
from ..lowering.stage1_plan.specs import AxisSpec
from ..lowering.stage2_analyse.analysis import Analysis
from ..lowering.stage2_analyse.annotated import CUSTOM_RULES, AnnotatedJaxpr, Trait, walk
from ..lowering.stage2_analyse.derivatives import look_ahead
from ..lowering.stage2_analyse.tracing import Scope
from ..lowering.stage3_choose_blocks.choice import (
    MEASURE,
    ChunkSize,
    blocks_to_try,
    choose_blocks,
    free_layouts,
    widest_block,
    with_chunk_size,
)
from ..lowering.stage3_choose_blocks.work import CALLBACKS
from ..lowering.stage4_rewrite.context import IN_ANY_MAP
from ..lowering.stage4_rewrite.named_map import NamedMap
from ..lowering.stage4_rewrite.transformed import run_transformed
from .call import Call, Slot, TracedBody
from .call_plan import CallPlan, Leaves, Timing
from .program import Program
from .trees import namer

#: The warning about varying results names this many.
_MOST_SHOWN = 5


class NamedCall(NamedTuple):
    """What a named map has made of a call."""

    call: Call
    traced: TracedBody
    in_avals: Sequence[jax.ShapeDtypeStruct]
    in_specs: Sequence[AxisSpec]
    out_specs: Sequence[AxisSpec]
    layouts: Sequence[Layout]
    mesh: Mesh | None
    #: Where to run if it turns out that no mesh axis is used.
    without_mesh: Sharding | None = None
    #: The mesh axes of an inner pmap, whose mesh the outermost has yet to make.
    outer_axes: Mapping[Any, int] = {}


@dataclass(frozen=True, eq=False)
class NamedProgram(Program):
    named_map: NamedMap
    #: Whether it was built under no transform but `jit` and its like.
    only_staged: bool
    #: Each name whose block is to be measured, and the sizes to try.
    candidates: Sequence[tuple[Hashable, Sequence[int]]] = ()

    def with_plan(self, names: Plan, timings: Sequence[Timing] = ()) -> "NamedProgram":
        """The same with other blocks."""
        plan = replace(self.plan, names=names, timings=timings)
        return replace(self, plan=plan, named_map=replace(self.named_map, plan=names))

    def fits(self, names: Plan) -> bool:
        """Whether these blocks keep within the memory cap, and cannot deadlock."""
        body = self.named_map.body
        return all(
            names.layouts[name].block <= widest_block(names, body, name, self.is_on_cpu)
            for name, _ in self.candidates
        )

    @property
    def is_on_cpu(self) -> bool:
        return _is_cpu(self.plan.mesh, self.plan.lifted_sharding)

    def run(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        return self.named_map.run(self.constants.merge(lifted), leaves, IN_ANY_MAP)

    def run_transformed(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        consts = self.constants.merge(lifted)
        return run_transformed(self.named_map, consts, leaves, self.only_staged)

    def as_named_map(self) -> NamedMap:
        return self.named_map


def parse_chunk_size(chunk_size: Any) -> ChunkSize:
    if isinstance(chunk_size, Mapping):
        return tuple((name, _positive(size)) for name, size in chunk_size.items())
    is_measured = isinstance(chunk_size, str) and chunk_size == MEASURE
    return chunk_size if chunk_size is None or is_measured else _positive(chunk_size)


def measures(chunk_size: ChunkSize, call: Call) -> bool:
    """Under a trace, or with abstract arguments, there is nothing to time."""
    if (chunk_size or settings.chunk_size) != MEASURE or not call.at_top_level:
        return False
    return not any(isinstance(x, jax.ShapeDtypeStruct | _jax.ShapedArray) for x in call.leaves)


def from_host(call: Call) -> tuple[int, ...]:
    """The leaves that can be padded before they are placed."""
    leaves = call.leaves if call.at_top_level else ()
    return tuple(leaf for leaf, x in enumerate(leaves) if isinstance(x, np.ndarray))


def _positive(size: Any) -> int:
    if not hasattr(size, "__index__") or size < 1:
        raise ValueError(
            f'chunk_size is a whole number of rows from 1, or "measure"; got {size!r}.'
        )
    return operator.index(size)


def trace_rows(
    call: Call, scope: Scope, avals: Sequence[Any], specs: Sequence[AxisSpec]
) -> TracedBody:
    rows = [struct(aval, spec.positional(aval.shape)) for aval, spec in zip(avals, specs)]
    return call.trace(rows, scope)


def build_program(named: NamedCall, donated: Sequence[Slot], chunk_size: ChunkSize) -> Program:
    call = named.call
    named_map, free = _lower(named, None if chunk_size == MEASURE else chunk_size)
    gives = call.donated_leaves(donated)
    if padded := named_map.plan.padded:
        prepadded = {
            i for i in from_host(call) if padded.name in named_map.in_labels[i] and not gives[i]
        }
        named_map = replace(named_map, prepadded=prepadded)
    constants = Constants.of(named.traced.jaxpr)
    plan = _plan_of_call(named, named_map, gives, constants)
    only_staged = set(call.traces) == {_jax.STAGING} and not call.is_in_named_map
    candidates = []
    if measures(chunk_size, call) and _can_be_repeated(named_map.body):
        is_cpu = _is_cpu(plan.mesh, named.without_mesh)
        candidates = [
            (lay.name, blocks_to_try(named_map.plan, named_map.body, lay, is_cpu)) for lay in free
        ]
    return NamedProgram(plan, constants, named_map, only_staged, candidates)


def _can_be_repeated(body: AnnotatedJaxpr) -> bool:
    """A `pure_callback` too runs the user's Python, which may count on being called once."""
    return not body.traits & Trait.SIDE_EFFECT and all(
        op.name not in CALLBACKS for op in walk(body.ops)
    )


def _lower(named: NamedCall, chunk_size: ChunkSize) -> tuple[NamedMap, list[Layout]]:
    """Stages 1 to 3 of the lowering. Stage 4 runs when `jit` traces the result.

    Also gives the names whose blocks were ours to choose.
    """
    call, mesh = named.call, named.mesh
    plan = make_plan(named.layouts, mesh.shape if mesh else named.outer_axes, call.is_in_named_map)

    analysis = Analysis(plan, named.traced.scopes, rule_for)
    body = _analyse(named, analysis)
    used = mesh_axes([*named.layouts, *plan.ordered(body.mentions)])
    if mesh and not (used or call.at_top_level):  # a late rule may hold a map that needs the mesh
        used = mesh_axes(plan.ordered(look_ahead(analysis, body.ops).mentions))
    if call.is_in_named_map or not used:
        # The outermost map alone has a shard_map, and that spans the whole mesh.
        plan, mesh = plan.using_only(used), None
    hides = mesh is not None and _could_mistake_mesh_axis(plan, body)
    if hides and any(op.name in CALLBACKS for op in walk(body.ops)):
        # Hiding takes a second mesh, and JAX allows no callback in a program with two.
        plan, mesh, hides = plan.on_one_device(), None, False

    plan = with_chunk_size(plan, body, chunk_size)
    for_derivatives = None if call.at_top_level else analysis
    free = free_layouts(plan, body)
    plan = choose_blocks(plan, body, free, _is_cpu(mesh, named.without_mesh), for_derivatives)

    in_labels = [spec.labels(x.ndim) for spec, x in zip(named.in_specs, named.in_avals)]
    rows = zip(named.out_specs, body.jaxpr.out_avals)
    out_labels = [spec.labels(row.ndim + len(spec.names)) for spec, row in rows]
    return NamedMap(body, plan, analysis.afresh(), mesh, in_labels, out_labels, hides), free


def _is_cpu(mesh: Any, without_mesh: Sharding | None) -> bool:
    devices = without_mesh.device_set if without_mesh else jax.local_devices()
    return next(iter(mesh.devices.flat if mesh else devices)).platform == "cpu"


def _could_mistake_mesh_axis(plan: Plan, body: AnnotatedJaxpr) -> bool:
    """Whether code that we do not rewrite might ask for a name that a mesh axis also has."""
    in_doubt: set[Hashable] = set()
    if body.traits & Trait.HIDDEN_RULES:
        in_doubt.update(plan.layouts)
    if body.traits & (Trait.HIDDEN_RULES | Trait.NAMES | CUSTOM_RULES):
        in_doubt.update(_jax.axis_names_in_scope())
    return not in_doubt.isdisjoint(plan.mesh_shape)


def _analyse(named: NamedCall, analysis: Analysis) -> AnnotatedJaxpr:
    call, jaxpr, plan = named.call, named.traced.jaxpr, analysis.plan
    in_names = [frozenset(spec.names) for spec in named.in_specs]
    for leaf, names in enumerate(in_names):
        if plan.clash(names):
            analysis.require_compatible(names, f"{call.path(leaf)} of {call.title}")
    body = analysis.annotate(jaxpr, in_names)
    path = namer("result", named.traced.out_tree)
    for leaf, (spec, aval) in enumerate(zip(named.out_specs, jaxpr.out_avals)):
        if reason := spec.misfit(aval.ndim + len(spec.names)):
            raise ValueError(
                f"{call.title}: {path(leaf)} has shape {aval.shape} in the body, plus "
                f"{len(spec.names)} named dimensions, but its out_axes {reason}."
            )
        if plan.clash(names := body.out_names[leaf].union(spec.names)):
            analysis.require_compatible(names, f"{path(leaf)} of {call.title}, by its out_axes")
    return body


def _plan_of_call(
    named: NamedCall, named_map: NamedMap, donated: Sequence[bool], constants: Constants
) -> CallPlan:
    call, mesh = named.call, named_map.mesh

    def sharding(spec: PartitionSpec) -> Sharding | None:
        return NamedSharding(mesh, spec) if mesh else named.without_mesh

    def leaves(tree: Any, avals: Sequence[Any], labels: Sequence[Labels], specs: Any) -> Leaves:
        return Leaves(tree, avals, list(map(sharding, specs)), labels)

    padded, out_specs = named_map.plan.padded, map(named_map.partition, named_map.out_labels)
    rows = zip(named.traced.jaxpr.out_avals, named_map.out_labels)
    out_avals = [_whole(row, labels, named_map.plan) for row, labels in rows]
    return CallPlan(
        title=call.title,
        function_name=call.function_name,
        mesh=mesh,
        names=named_map.plan,
        arguments=leaves(call.tree, named.in_avals, named_map.in_labels, named_map.in_specs()),
        results=leaves(named.traced.out_tree, out_avals, named_map.out_labels, out_specs),
        donated=donated,
        lifted=constants.avals,
        lifted_sharding=sharding(PartitionSpec()),
        padded={
            leaf: (named_map.in_labels[leaf].index(padded.name), padded.size + padded.padding)
            for leaf in named_map.prepadded
            if padded
        },
        warning=_varying_results(named, named_map),
    )


def _whole(row: Any, labels: Labels, plan: Plan) -> jax.ShapeDtypeStruct:
    sizes = iter(row.shape)
    return struct(row, [next(sizes) if n is None else plan.layouts[n].size for n in labels])


def _varying_results(named: NamedCall, named_map: NamedMap) -> str | None:
    omitted = [(leaf, layouts) for leaf, layouts in enumerate(named_map.omitted()) if layouts]
    if not omitted:
        return None
    path = namer("result", named.traced.out_tree)
    parts = [
        f"{path(leaf)} may vary over {listed(layout.name for layout in layouts)}"
        for leaf, layouts in omitted[:_MOST_SHOWN]
    ]
    if len(omitted) > _MOST_SHOWN:
        parts.append(f"and so may {len(omitted) - _MOST_SHOWN} more")
    return (
        f"{named.call.title}: {'; '.join(parts)}. Because out_axes omits that axis, you get the "
        "value at index 0. List the axis name in out_axes, or reduce over it, for example with "
        "lax.pmean."
    )
