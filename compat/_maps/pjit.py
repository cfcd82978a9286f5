"""pjit: `jit`, with PartitionSpecs that refer to whichever mesh is in scope at each call."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from jax.sharding import NamedSharding, Sharding

from .. import _seam
from .._errors import KeywordError, listed
from .._lowering.constants import Constants, surface_constants
from .._lowering.jaxprs import replay, struct
from .._lowering.tracing import Scope, trace
from . import hosts, placement
from .constraint import constrain
from .dispatch import Mapped, make_mapped
from .pjit_signature import read_options, slots
from .program import Definition, Program, require_callable
from .request import Arguments, Request, Slot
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
    keep_unused, by_position = bool(options.get("keep_unused")), device is None
    by_position &= any(spec is not UNSPECIFIED for spec in inputs.specs)
    return make_mapped(fun, _Pjit(donated, static, inputs, outputs, keep_unused, by_position))


def _single_device(options: dict[str, Any]) -> Sharding | None:
    device, backend = options.get("device"), options.get("backend")
    if device is not None and backend is not None:
        raise ValueError("pjit takes a device or a backend, but not both.")
    if backend is not None:
        return placement.on_backend(backend)
    return None if device is None else _seam.on_device(device)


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
                f"{title} got the keyword argument {listed(keywords)}, but in_axis_resources goes "
                "by position. Pass it by position, or bind it with functools.partial."
            )
        for slot, kind, value in arguments.static:
            try:
                hash(value)
            except TypeError:
                raise _Unhashable(
                    f"{title}: the static argument {slot!r} is an unhashable {kind.__name__}. "
                    "Pass a tuple or a frozen dataclass, or do not make it static."
                ) from None
        return arguments

    def key(self, request: Request) -> Hashable:
        if FROM_GDA not in self.in_specs.specs or not request.at_top_level:
            return None
        return tuple(getattr(x, "sharding", None) for x in request.leaves)

    def build(self, request: Request) -> Program:
        request.require_same_mesh()
        in_avals, in_shardings = self._inputs(request)
        given = [*in_shardings, *self.out_specs.specs]
        meshes = (s.mesh for s in given if isinstance(s, NamedSharding))
        elsewhere = any(isinstance(s, Sharding) and not isinstance(s, NamedSharding) for s in given)
        mesh = next(meshes, None if elsewhere else request.mesh)
        scopes = (*request.scopes, Scope("pjit", mesh, request.mesh))  # type: ignore[arg-type]
        jaxpr, out_tree = trace(request.body(), in_avals, scopes)
        jaxpr = surface_constants(jaxpr, scopes)
        constants = Constants.of(jaxpr)

        out_shardings, path = [], namer(f"{request.title}: result", out_tree)
        for leaf, spec in enumerate(self.out_specs.over(out_tree, "results")):
            out_shardings.append(resolve(spec, request.env, partial(path, leaf)))
            require_fit(out_shardings[-1], jaxpr.out_avals[leaf].shape, partial(path, leaf))

        def run(lifted: Sequence[Any], leaves: Sequence[Any], transformed: bool) -> list[Any]:
            if not transformed:  # the shardings are then the outermost jit's own
                return replay(jaxpr, leaves, consts=constants.merge(lifted))
            leaves = list(map(constrain, leaves, in_shardings))
            return list(map(constrain, run(lifted, leaves, False), out_shardings))

        return Program(
            run,
            constants,
            mesh,  # type: ignore[arg-type]
            in_avals,
            in_shardings,
            out_tree,
            list(map(struct, jaxpr.out_avals)),
            out_shardings,
            keep_unused=self.keep_unused,
        )

    def _inputs(self, request: Request) -> tuple[list[Any], list[Sharding | None]]:
        avals, shardings = request.avals(), []
        for leaf, spec in enumerate(self.in_specs.over(request.tree, "arguments")):
            subject = partial(_argument, request, leaf)
            if spec is FROM_GDA and not isinstance(request.leaves[leaf], _seam.Tracer):
                spec = _adopted(request.leaves[leaf], subject)
            sharding = resolve(spec, request.env, subject)
            if request.host_local and request.host_local[leaf] and hasattr(sharding, "spec"):
                avals[leaf] = hosts.global_aval(avals[leaf], sharding)  # type: ignore[arg-type]
            require_fit(sharding, avals[leaf].shape, subject)
            shardings.append(sharding)
        return avals, shardings


class _Unhashable(ValueError, TypeError):
    pass


def _argument(request: Request, leaf: int) -> str:
    return f"{request.title}: {request.path(leaf)}"


def _adopted(x: Any, subject: Callable[[], str]) -> Sharding:
    sharding = getattr(x, "sharding", None)
    if not isinstance(sharding, NamedSharding):
        raise ValueError(
            f"{subject()} is declared FROM_GDA, but it is no GlobalDeviceArray and has no mesh "
            "sharding to adopt. Declare its PartitionSpec."
        )
    return sharding
