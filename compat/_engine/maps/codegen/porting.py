"""Chooses the plainest form of a port that JAX can trace, and puts its source together."""

import contextlib
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax

from .... import _jax
from ...lowering.jaxprs import nbytes
from ...lowering.stage2_analyse.annotated import walk
from ...lowering.stage2_analyse.tracing import Scope
from ..call import Call
from ..call_plan import CallPlan, Site
from ..program import Program
from . import obstacles, source
from .host_slices import convert_at_edges
from .named import NamedWriter, SourceForm, forms_for
from .obstacles import NoPlainForm
from .prefixes import UnwritablePrefix
from .sharded_jit import argument_specs, write_sharded_jit
from .signature import jit_options, on_leaves, with_static_and_keywords
from .source import Body

_MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Port:
    """A function that takes the body of one map, and returns its equal in plain JAX."""

    title: str
    made_at: Site | None
    #: What it would like to be called, its parameters after `fun`, and its statements.
    name: str
    parameters: str
    statements: tuple[str, ...]
    #: The names that it binds for the body, with their sizes.
    sizes: tuple[tuple[Hashable, int], ...] = ()

    def definition(self, name: str) -> str:
        site = str(self.made_at).removeprefix(os.getcwd() + os.sep)
        where = f"# In place of {self.title!a}, made at {site!a}."
        return where + source.function(name, f"fun{self.parameters}", self.statements)

    @property
    def source(self) -> str:
        return source.with_imports(self.definition(self.name))

    def around(self, fun: Callable[..., Any]) -> Callable[..., Any]:
        """Run the source itself, so that what is checked is what is written."""
        namespace: dict[str, Any] = {}
        exec(compile(self.source, f"<port of {self.title}>", "exec"), namespace)
        return namespace[self.name](fun)


class _RunningPorts(threading.local):
    """While a port runs, each of our maps in its body runs as its own port."""

    #: Gets each such port, after the place that made its map. None while no port runs.
    listener: Callable[[Hashable, Port], None] | None = None
    #: What the ports around the current trace bind.
    scopes: tuple[Scope, ...] = ()

    @contextlib.contextmanager
    def heard_by(self, listener: Callable[[Hashable, Port], None] | None) -> Iterator[None]:
        before, self.listener = self.listener, listener
        try:
            yield
        finally:
            self.listener = before

    @contextlib.contextmanager
    def within(self, port: Port) -> Iterator[None]:
        before = self.scopes
        if port.sizes:  # like soft_pmap, it leaves no devices for the maps within
            self.scopes = (*before, Scope("soft_pmap", None, sizes=port.sizes))
        try:
            yield
        finally:
            self.scopes = before


running_ports = _RunningPorts()


def write_port(call: Call, plan: CallPlan, program: Program, kind: str) -> Port:
    """Raises NoPlainForm."""
    obstacles.require_plain_call(call, plan)
    blank = Port(
        plan.title, plan.made_at, source.identifier(f"{plan.function_name}_{kind}"), "", ()
    )
    if plan.names is None:
        return _of_pjit(blank, call, plan, program)
    named_map = program.as_named_map()
    obstacles.require_plain_body(plan, named_map)
    blank = replace(blank, sizes=tuple((lay.name, lay.size) for lay in plan.names.logical))
    refusals, whole = [], _on_whole_arrays(call, plan)
    for form in forms_for(named_map):
        write = partial(_of_named_map, blank, plan, program, form, takes_devices=kind != "xmap")
        try:
            port = write(whole)
            _require_same_types(port, whole, plan, program)
            return port if whole is call else write(call)
        except NoPlainForm as refusal:
            refusals.append(refusal)
    # One that JAX has raised says less than one that we have foreseen.
    raise next((each for each in refusals if not each.__cause__), refusals[-1])


def _on_whole_arrays(call: Call, plan: CallPlan) -> Call:
    """A process's slice cannot be converted under a trace, so JAX tries a form on this call."""
    if not call.host_local:
        return call
    whole = call.with_values(call.tree.unflatten(plan.arguments.avals))
    whole.host_local = None
    return whole


def _of_pjit(blank: Port, call: Call, plan: CallPlan, program: Program) -> Port:
    body, mesh = write_sharded_jit(call, plan, moves_inputs=_is_any_input_elsewhere(call, plan))
    body.statements[:0] = _remarks(plan)
    ops = walk(program.as_named_map().body.ops)
    if mesh and call.at_top_level and any(op.name == "sharding_constraint" for op in ops):
        statements = [
            f"with {_jax.ENTER_MESH_IN_SOURCE}:  # for the constraints in the body",
            f"    return {body.current}(*args, **kwargs)",
        ]
        body.define("under_mesh", statements, "*args, **kwargs")
    if mesh and call.host_local:
        convert_at_edges(body, call, argument_specs(plan))
    return _finished(blank, call, body, list(mesh.devices.flat) if mesh else [], ", mesh=None")


def _of_named_map(
    blank: Port, plan: CallPlan, program: Program, form: SourceForm, call: Call, takes_devices: bool
) -> Port:
    named_map = program.as_named_map()
    counts = plan.arguments.tree.num_leaves, plan.results.tree.num_leaves
    flat = jax.tree.structure((0,) * counts[0]), jax.tree.structure([0] * counts[1])
    outer_names = [name for scope in call.scopes for name, _ in scope.sizes]
    for trees in ((plan.arguments.tree, plan.results.tree), flat):
        writer = NamedWriter(named_map, form, trees, takes_devices, outer_names)
        with contextlib.suppress(UnwritablePrefix):
            body = writer.body()
            shardings = writer.shardings(body)
            break
    if writer.manual != writer.layouts:
        obstacles.require_fit_for_vmap(plan, named_map)
    if form.is_manual:
        obstacles.require_fit_for_shard_map(plan, named_map, writer.mesh_names)
    if call.host_local and not writer.has_box_for_each_process:
        obstacle = "the devices of a process are not contiguous along the mesh axes of a named axis"
        raise NoPlainForm(plan, obstacle, "Put the axis that spans processes first")

    is_wrapped = trees is flat or call.arguments.slots is not None
    if shardings and (is_wrapped or _is_any_input_elsewhere(call, plan)):
        body.assign("mapped", source.call("jax.jit", body.current, **shardings))
        shardings = {}
    if trees is flat:
        body = on_leaves(body)
    if call.arguments.slots is not None:
        body = with_static_and_keywords(call, body)
    if not call.is_in_named_map:
        body.assign(
            "jitted", source.call("jax.jit", body.current, **shardings, **jit_options(call, plan))
        )
    else:
        body.statements.insert(0, "# It runs within another map, so its rows share a device.")
    if writer.devices and call.host_local:
        convert_at_edges(body, call, writer.leaf_specs("P", 0))
    body.statements[:0] = [*_remarks(plan), *writer.mesh_statements()]
    return _finished(
        blank, call, body, writer.devices, ", devices=None" if takes_devices else ", mesh=None"
    )


def _remarks(plan: CallPlan) -> list[str]:
    megabytes = sum(map(nbytes, plan.lifted)) // _MEGABYTE
    remark = (
        f"# The body closes over {megabytes} MB, which jit compiles in: better pass that to it."
    )
    return [remark] if megabytes else []


def _finished(blank: Port, call: Call, body: Body, devices: list[Any], parameter: str) -> Port:
    homes = (list(_jax.devices_in_order(x.sharding)) for _, x in _placed(call))
    if devices and any(home != devices for home in homes):
        _move_inputs(body)
    last = body.statements[-1] if body.statements else ""
    if last.startswith(f"{body.current} = "):
        body.statements[-1] = last.replace(f"{body.current} = ", "return ", 1)
    else:
        body.add(f"return {body.current}")
    statements = (*body.helper_definitions(), *body.statements)
    return replace(blank, parameters=parameter if devices else "", statements=statements)


def _move_inputs(body: Body) -> None:
    statements = [
        "# jit does not take an array that is on other devices.",
        'is_away = lambda x: hasattr(x, "sharding") and getattr(x.sharding, "mesh", None) != mesh',
        "move = lambda x: jax.device_put(x, NamedSharding(mesh, P())) if is_away(x) else x",
        "args, kwargs = jax.tree.map(move, (args, kwargs))",
        f"return {body.current}(*args, **kwargs)",
    ]
    body.define("moving_inputs", statements, "*args, **kwargs")


def _placed(call: Call) -> Iterator[tuple[int, Any]]:
    """The leaves that `jit` gets as they are, and that have their devices."""
    for leaf, x in enumerate(() if call.host_local else call.leaves):
        if isinstance(x, jax.Array) and not isinstance(x, _jax.Tracer) and _jax.is_committed(x):
            yield leaf, x


def _is_any_input_elsewhere(call: Call, plan: CallPlan) -> bool:
    pairs = ((plan.arguments.shardings[leaf], x) for leaf, x in _placed(call))
    return any(wanted and not wanted.is_equivalent_to(x.sharding, x.ndim) for wanted, x in pairs)


def _require_same_types(port: Port, call: Call, plan: CallPlan, program: Program) -> None:
    ported = replace(call, fun=port.around(call.fun))
    try:
        with running_ports.heard_by(lambda *_: None), running_ports.within(port):
            results = jax.eval_shape(ported.of_leaves(), *call.avals())
    except NoPlainForm:
        raise
    except Exception as error:
        raise obstacles.from_failure(plan, program.as_named_map(), error) from error
    types = [(x.shape, x.dtype) for x in jax.tree.leaves(results)]
    assert types == [(x.shape, x.dtype) for x in plan.results.avals], port.source
