"""The steps that xmap, pmap and soft_pmap share, from layouts and specs to a program."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh, NamedSharding, Sharding

from .. import _seam
from .._errors import listed
from .._lowering.constants import Constants
from .._lowering.jaxprs import struct
from .._lowering.primitives import rule_for
from .._lowering.stage1_plan.layouts import Labels, Layout, Plan, make_plan, mesh_axes
from .._lowering.stage1_plan.specs import AxisSpec
from .._lowering.stage2_analyse.analysis import Analysis
from .._lowering.stage2_analyse.annotated import CUSTOM_RULES, AnnotatedJaxpr, Trait, walk
from .._lowering.stage2_analyse.tracing import Scope
from .._lowering.stage3_choose_blocks.choice import ChunkSize, choose_blocks, with_chunk_size
from .._lowering.stage3_choose_blocks.cost import Hardware
from .._lowering.stage3_choose_blocks.work import CALLBACKS
from .._lowering.stage4_rewrite.context import IN_ANY_MAP
from .._lowering.stage4_rewrite.named_map import NamedMap
from .._lowering.stage4_rewrite.transformed import run_transformed
from .call import Call, Slot, TracedBody
from .call_plan import CallPlan, Leaves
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

    def run(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        return self.named_map.run(self.constants.merge(lifted), leaves, IN_ANY_MAP)

    def run_transformed(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        consts = self.constants.merge(lifted)
        return run_transformed(self.named_map, consts, leaves, self.only_staged)

    def as_named_map(self) -> NamedMap:
        return self.named_map


def parse_chunk_size(chunk_size: int | Mapping[Hashable, int] | None) -> ChunkSize:
    if isinstance(chunk_size, Mapping):
        return tuple((name, _positive(size)) for name, size in chunk_size.items())
    return None if chunk_size is None else _positive(chunk_size)


def _positive(size: Any) -> int:
    if not hasattr(size, "__index__") or size < 1:
        raise ValueError(f"chunk_size counts rows, so it is a whole number from 1; got {size!r}.")
    return operator.index(size)


def trace_rows(
    call: Call, scope: Scope, avals: Sequence[Any], specs: Sequence[AxisSpec]
) -> TracedBody:
    rows = [struct(aval, spec.positional(aval.shape)) for aval, spec in zip(avals, specs)]
    return call.trace(rows, scope)


def build_program(named: NamedCall, donated: Sequence[Slot], chunk_size: ChunkSize) -> Program:
    call = named.call
    named_map = _lower(named, chunk_size)
    constants = Constants.of(named.traced.jaxpr)
    plan = _plan_of_call(named, named_map, call.donated_leaves(donated), constants)
    only_staged = set(call.traces) == {_seam.STAGING} and not call.is_in_named_map
    return NamedProgram(plan, constants, named_map, only_staged)


def _lower(named: NamedCall, chunk_size: ChunkSize) -> NamedMap:
    """Stages 1 to 3 of the lowering. Stage 4 runs when `jit` traces the result."""
    call, mesh = named.call, named.mesh
    plan = make_plan(named.layouts, mesh.shape if mesh else named.outer_axes, call.is_in_named_map)

    analysis = Analysis(plan, named.traced.scopes, rule_for)
    body = _analyse(named, analysis)
    used = mesh_axes([*named.layouts, *plan.ordered(body.mentions)])
    if call.is_in_named_map or not used:
        # The outermost map alone has a shard_map, and that spans the whole mesh.
        plan, mesh = plan.using_only(used), None
    hides = mesh is not None and _could_mistake_mesh_axis(plan, body)
    if hides and any(op.name in CALLBACKS for op in walk(body.ops)):
        # Hiding takes a second mesh, and JAX allows no callback in a program with two.
        plan, mesh, hides = plan.on_one_device(), None, False

    hardware = Hardware.of(_first_device(mesh, named.without_mesh), mesh)
    for_derivatives = None if call.at_top_level else analysis
    plan = choose_blocks(with_chunk_size(plan, body, chunk_size), body, hardware, for_derivatives)

    in_labels = [spec.labels(x.ndim) for spec, x in zip(named.in_specs, named.in_avals)]
    rows = zip(named.out_specs, body.jaxpr.out_avals)
    out_labels = [spec.labels(row.ndim + len(spec.names)) for spec, row in rows]
    return NamedMap(body, plan, analysis.afresh(), mesh, in_labels, out_labels, hides)


def _first_device(mesh: Mesh | None, without_mesh: Sharding | None) -> Any:
    if mesh:
        return mesh.devices.flat[0]
    return next(iter(without_mesh.device_set if without_mesh else jax.local_devices()))


def _could_mistake_mesh_axis(plan: Plan, body: AnnotatedJaxpr) -> bool:
    """Whether code that we do not rewrite might ask for a name that a mesh axis also has."""
    in_doubt: set[Hashable] = set()
    if body.traits & Trait.HIDDEN_RULES:
        in_doubt.update(plan.layouts)
    if body.traits & (Trait.HIDDEN_RULES | Trait.NAMES | CUSTOM_RULES):
        in_doubt.update(_seam.axis_names_in_scope())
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

    def sharding(labels: Labels) -> Sharding | None:
        return NamedSharding(mesh, named_map.partition(labels)) if mesh else named.without_mesh

    def leaves(tree: Any, avals: Sequence[Any], labels: Sequence[Labels]) -> Leaves:
        return Leaves(tree, avals, list(map(sharding, labels)), labels)

    rows = zip(named.traced.jaxpr.out_avals, named_map.out_labels)
    out_avals = [_whole(row, labels, named_map.plan) for row, labels in rows]
    return CallPlan(
        title=call.title,
        function_name=call.function_name,
        mesh=mesh,
        names=named_map.plan,
        arguments=leaves(call.tree, named.in_avals, named_map.in_labels),
        results=leaves(named.traced.out_tree, out_avals, named_map.out_labels),
        donated=donated,
        lifted=constants.avals,
        lifted_sharding=sharding(()),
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
        f"{named.call.title}: {'; '.join(parts)}. As out_axes omits that, you get the value at "
        "index 0. List the name in out_axes, or reduce over it, for example with lax.pmean."
    )
