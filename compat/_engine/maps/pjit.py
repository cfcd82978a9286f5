"""pjit: `jit`, with PartitionSpecs that refer to whichever mesh is in scope at each call."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from jax.sharding import NamedSharding, PartitionSpec, Sharding

from ... import _jax
from ..._errors import KeywordError, listed
from ..._settings import MESHES_EQUAL_FROM, settings
from ..lowering.constants import Constants
from ..lowering.debug_nans import without_names
from ..lowering.jaxprs import close, inner_jaxprs, replay, struct
from ..lowering.stage2_analyse.tracing import Scope
from ..lowering.stage4_rewrite.named_map import NamedMap
from . import hosts, placement
from .call import Arguments, Call, Slot, TracedBody, require_hashable
from .call_plan import CallPlan, Leaves
from .constraint import constrain
from .dispatch import Mapped, make_mapped
from .pjit_signature import read_options, slots
from .program import Definition, Program, require_callable
from .shardings import FROM_GDA, UNSPECIFIED, parse_shardings, require_fit, resolve
from .trees import Prefix, namer


def pjit(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Mapped:
    """Compile `fun` for the mesh in scope at each call. Takes the signature of any release.

    Args:
      in_shardings: or `in_axis_resources`. A pytree prefix of the arguments that are not static,
        whose leaves are PartitionSpecs, Shardings, FROM_GDA, AUTO, or None for replicated.
      out_shardings: or `out_axis_resources`. The same for the results.
      static_argnums, static_argnames, donate_argnums, donate_argnames, keep_unused, device,
        backend, inline: as for `jax.jit`.
    """
    require_callable("pjit", fun)
    options = read_options(args, kwargs)
    declared = [options.get(name, UNSPECIFIED) for name in ("in_shardings", "out_shardings")]
    if (device := _single_device(options)) is not None:
        if any(specs is not UNSPECIFIED and specs is not None for specs in declared):
            raise ValueError("pjit takes shardings, or a device or backend, but not both.")
        declared = [device, device]
    inputs = parse_shardings(declared[0], "pjit's in_axis_resources")
    outputs = parse_shardings(declared[1], "pjit's out_axis_resources")
    if any(spec is FROM_GDA for spec in outputs.specs):
        raise TypeError("FROM_GDA takes an argument's sharding, so it cannot describe a result.")
    static, donated = slots(fun, options, "static"), slots(fun, options, "donate")
    if both := [slot for slot in static if slot in donated]:
        raise ValueError(f"pjit's argument {listed(both)} cannot be both static and donated.")
    keep_unused = bool(options.get("keep_unused"))
    declares_inputs = device is None and any(spec is not UNSPECIFIED for spec in inputs.specs)
    return make_mapped(fun, _Pjit(donated, static, inputs, outputs, keep_unused, declares_inputs))


def _single_device(options: dict[str, Any]) -> Sharding | None:
    device, backend = options.get("device"), options.get("backend")
    if device is not None and backend is not None:
        raise ValueError("pjit takes a device or a backend, but not both.")
    if backend is not None:
        return placement.on_backend(backend)
    return None if device is None else _jax.on_device(device)


@dataclass(frozen=True, eq=False)
class _PjitProgram(Program):
    traced: TracedBody

    def run(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        return replay(self.traced.jaxpr, leaves, consts=self.constants.merge(lifted))

    def run_transformed(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        leaves = list(map(constrain, leaves, self.plan.arguments.shardings))
        return list(map(constrain, self.run(lifted, leaves), self.plan.results.shardings))

    def as_named_map(self) -> NamedMap:
        return without_names(self.traced.jaxpr, self.traced.scopes)


@dataclass(frozen=True)
class _Pjit(Definition):
    static: tuple[Slot, ...]
    in_specs: Prefix
    out_specs: Prefix
    keep_unused: bool
    declares_inputs: bool

    kind = "pjit"

    def split(self, title: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        arguments = Arguments.of(args, kwargs, self.static)
        if self.declares_inputs and (keywords := [k for k in kwargs if k not in self.static]):
            raise KeywordError(
                f"{title} got the keyword argument {listed(keywords)}, but in_axis_resources "
                "applies to positional arguments only. Pass it by position, or bind it with "
                "functools.partial."
            )
        require_hashable(title, arguments)
        return arguments

    def key(self, call: Call) -> Hashable:
        if not call.at_top_level:
            return None
        if FROM_GDA in self.in_specs.specs:
            return tuple(getattr(x, "sharding", None) for x in call.leaves)
        return self._has_only_the_mesh(call)

    def _has_only_the_mesh(self, call: Call) -> bool:
        """Whether a mesh is in scope, and no spec or argument brings a layout to follow."""
        specs = (*self.in_specs.specs, *self.out_specs.specs)
        if not call.at_top_level or any(isinstance(s, PartitionSpec | Sharding) for s in specs):
            return False
        return call.mesh is not None and all(map(_is_on_one_device, call.leaves))

    def is_traced_at_every_call(self, call: Call) -> bool:
        """The release that gave meshes equality also gave pjit a cache of traces, as `jit` has."""
        return settings.is_before(MESHES_EQUAL_FROM) and super().is_traced_at_every_call(call)

    def traced_once_for(self, call: Call) -> Hashable:
        """Only what changes the constraints in the body."""
        return _jax.spmd_axis_names()

    def build(self, call: Call) -> Program:
        call.require_same_mesh()
        in_avals, in_shardings = self._inputs(call)
        mesh = _mesh_of([*in_shardings, *self.out_specs.specs], call)
        traced = call.trace(in_avals, Scope("pjit", mesh, call.mesh))
        constants, out_avals = Constants.of(traced.jaxpr), list(map(struct, traced.jaxpr.out_avals))

        out_shardings, path = [], namer(f"{call.title}: result", traced.out_tree)
        for leaf, spec in enumerate(self.out_specs.over(traced.out_tree, "results")):
            out_shardings.append(resolve(spec, call.env, partial(path, leaf), "pjit outputs"))
            require_fit(out_shardings[-1], out_avals[leaf].shape, partial(path, leaf))

        is_open = mesh is not None and not any([*in_shardings, *out_shardings])
        if is_open and self._has_only_the_mesh(call) and not _places_values(traced.jaxpr):
            # With nothing to go by, today's compiler would leave the mesh for one device.
            replicated = NamedSharding(mesh, PartitionSpec())
            in_shardings = [replicated] * len(in_shardings)
            if all(map(_is_on_one_device, traced.jaxpr.consts)):
                out_shardings = [replicated] * len(out_shardings)

        plan = CallPlan(
            title=call.title,
            function_name=call.function_name,
            mesh=mesh,
            names=None,
            arguments=Leaves(call.tree, in_avals, in_shardings),
            results=Leaves(traced.out_tree, out_avals, out_shardings),
            donated=call.donated_leaves(self.donated),
            lifted=constants.avals,
            keep_unused=self.keep_unused,
        )
        return _PjitProgram(plan, constants, traced)

    def _inputs(self, call: Call) -> tuple[list[Any], list[Sharding | None]]:
        avals, shardings = call.avals(), []
        for leaf, spec in enumerate(self.in_specs.over(call.tree, "arguments")):
            subject = partial(_argument, call, leaf)
            if spec is FROM_GDA and not isinstance(call.leaves[leaf], _jax.Tracer):
                spec = _adopted(call.leaves[leaf], subject)
            sharding = resolve(spec, call.env, subject, "pjit arguments")
            if call.host_local and call.host_local[leaf] and hasattr(sharding, "spec"):
                avals[leaf] = hosts.global_aval(avals[leaf], sharding)  # type: ignore[arg-type]
            require_fit(sharding, avals[leaf].shape, subject)
            shardings.append(sharding)
        return avals, shardings


def _mesh_of(specs: Sequence[Any], call: Call) -> Any:
    """A NamedSharding's; none if another Sharding picks the devices; else the one in scope."""
    shardings = [spec for spec in specs if isinstance(spec, Sharding)]
    meshes = (sharding.mesh for sharding in shardings if isinstance(sharding, NamedSharding))
    return next(meshes, None if shardings else call.mesh)


def _is_on_one_device(x: Any) -> bool:
    sharding = getattr(x, "sharding", None)
    return sharding is None or sharding.num_devices <= 1


def _places_values(jaxpr: Any) -> bool:
    return any(
        _jax.primitive_name(eqn) in ("sharding_constraint", "shard_map")
        or any(map(_names_shardings, eqn.params.values()))
        or any(map(_places_values, inner_jaxprs(eqn)))
        for eqn in close(jaxpr).jaxpr.eqns
    )


def _names_shardings(parameter: Any) -> bool:
    """As those of an inner `jit` do."""
    return isinstance(parameter, tuple) and any(isinstance(one, Sharding) for one in parameter)


def _argument(call: Call, leaf: int) -> str:
    return f"{call.title}: {call.path(leaf)}"


def _adopted(x: Any, subject: Callable[[], str]) -> Sharding:
    sharding = getattr(x, "sharding", None)
    if not isinstance(sharding, NamedSharding):
        raise ValueError(
            f"{subject()} is declared FROM_GDA, but it is not a GlobalDeviceArray and has no mesh "
            "sharding to adopt. Declare its PartitionSpec."
        )
    return sharding
