"""xmap: map a function over named axes, and lay those out over a mesh."""

import math
import operator
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax
from jax.sharding import Mesh, Sharding

from ..._errors import JAXTypeError, KeywordError, SizeError, UnknownResourceError, listed
from ..lowering.jaxprs import struct
from ..lowering.stage1_plan.layouts import Layout, MeshAxis
from ..lowering.stage1_plan.specs import AxisSpec, parse_specs
from ..lowering.stage2_analyse.tracing import Scope, mesh_axis_sizes
from ..lowering.stage3_choose_blocks.choice import ChunkSize
from ..resources import SerialLoop, describe_scope
from . import hosts, placement
from .call import Arguments, Call, positions
from .dispatch import Mapped, make_mapped
from .named_program import NamedCall, build_program, measures, parse_chunk_size, trace_rows
from .program import Definition, Program, require_callable
from .trees import Prefix


def xmap(
    fun: Callable[..., Any],
    in_axes: Any,
    out_axes: Any,
    axis_resources: Mapping[Any, Any] | None = None,
    backend: str | None = None,
    *,
    axis_sizes: Mapping[Any, int] | None = None,
    donate_argnums: int | Sequence[int] = (),
    chunk_size: int | Mapping[Any, int] | Literal["measure"] | None = None,
    schedule: Sequence[tuple[Hashable, Hashable]] | None = None,
) -> Mapped:
    """Map `fun` over named axes, as nested `vmap`s with those names would.

    Args:
      fun: sees each argument without its named dimensions.
      in_axes: a pytree prefix of the arguments. A leaf is a dict from position to name, or a list
        of names and Nones, which asserts the rank unless it ends in `...`.
      out_axes: the same for the results.
      axis_resources: for each axis name, the mesh axes and serial loops to spread it over.
      backend: the platform to run on when no mesh axis is used.
      axis_sizes: the global size of each named axis that no argument has.
      donate_argnums: arguments whose buffers the results may reuse.
      chunk_size: rows to vectorise together, as a number or by axis name; automatic by default.
        "measure" times a few sizes at the first call.
      schedule: the first release's form of `axis_resources`, as pairs of name and resource.
    """
    require_callable("xmap", fun)
    if isinstance(out_axes, tuple) and not out_axes:
        raise ValueError("xmap's out_axes cannot be (). For an unmapped result, write {} or [...].")
    inputs = Prefix.of(parse_specs(in_axes, "in_axes"), "xmap's in_axes")
    outputs = Prefix.of(parse_specs(out_axes, "out_axes"), "xmap's out_axes")
    sizes = {name: _size(name, size) for name, size in (axis_sizes or {}).items()}
    names = tuple(dict.fromkeys([*(name for spec in inputs.specs for name in spec.names), *sizes]))
    chunks = parse_chunk_size(chunk_size)
    _require_defined("out_axes", [name for spec in outputs.specs for name in spec.names], names)
    _require_defined("chunk_size", list(dict(chunks)) if isinstance(chunks, tuple) else [], names)
    assigned = _parse_resources(schedule or axis_resources or {})
    definition = _Xmap(
        positions(donate_argnums, "donate_argnums"),
        inputs,
        outputs,
        # Resources for a name that does not exist were ignored from 0.2.15 to 0.3.23.
        tuple((name, sizes.get(name), assigned.get(name, ())) for name in names),
        backend,
        chunks,
    )
    return make_mapped(fun, definition)


def _size(name: Hashable, size: Any) -> int:
    if not hasattr(size, "__index__") or size < 0:
        raise ValueError(f"xmap's axis_sizes gives {name!r} the size {size!r}, not a whole number.")
    return operator.index(size)


def _require_defined(parameter: str, used: Sequence[Hashable], names: Sequence[Hashable]) -> None:
    if undefined := [name for name in used if name not in names]:
        raise ValueError(
            f"xmap's {parameter} uses the axis name {undefined[0]!r}, but the names defined are "
            f"{listed(names)}. Add it to in_axes, or give its size in axis_sizes."
        )


def _parse_resources(given: Any) -> dict[Hashable, tuple[Hashable, ...]]:
    if not isinstance(given, Mapping):
        pairs = [(name, resource) for name, resource in given if resource != "vectorize"]
        given = {name: tuple(r for n, r in pairs if n == name) for name, _ in pairs}
    assigned = {}
    for name, entry in given.items():
        if isinstance(entry, list | set):
            raise TypeError(
                f"xmap's axis_resources[{name!r}] is {entry!r}, but several resources are written "
                f"as a tuple: {tuple(entry)!r}."
            )
        resources = entry if isinstance(entry, tuple) else (entry,)
        if entry is None:
            resources = ()
        named = [resource for resource in resources if not isinstance(resource, SerialLoop)]
        if len(set(named)) < len(named):
            raise ValueError(
                f"xmap's axis_resources[{name!r}] is {entry!r}, but a named axis can use each "
                "resource only once."
            )
        assigned[name] = resources
    return assigned


@dataclass(frozen=True)
class _Xmap(Definition):
    in_axes: Prefix
    out_axes: Prefix
    #: Each name, its declared size, and its resources.
    names: tuple[tuple[Hashable, int | None, tuple[Hashable, ...]], ...]
    backend: str | None
    chunk_size: ChunkSize

    kind = "xmap"
    marks_results = True

    def split(self, title: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        if kwargs:
            raise KeywordError(
                f"{title} got the keyword argument {listed(kwargs)}, but in_axes applies to "
                "positional arguments only. Pass it by position, or bind it with "
                "functools.partial."
            )
        return Arguments(args)

    def key(self, call: Call) -> Hashable:
        return measures(self.chunk_size, call)

    def build(self, call: Call) -> Program:
        call.require_same_mesh()
        self._require_new_names(call)
        self._require_resources(call)
        specs = self.in_axes.over(call.tree, "arguments")
        avals, sizes = self._measure(call, specs)
        outer = [scope for scope in call.scopes if scope.is_named]
        mesh = outer[-1].mesh if outer else call.mesh
        layouts = [
            _lay_out(call, name, sizes[name], resources, mesh, nested=bool(outer))
            for name, _, resources in self.names
        ]
        bound = {name: size for name, (size, _) in sizes.items()} | mesh_axis_sizes(mesh)
        scope = Scope("xmap", mesh, call.mesh, tuple(bound.items()))
        traced = trace_rows(call, scope, avals, specs)
        out_specs = self.out_axes.over(traced.out_tree, "results")
        alone = None if call.mesh or outer else _first_device_of(self.backend)
        named = NamedCall(call, traced, avals, specs, out_specs, layouts, mesh, alone)
        return build_program(named, self.donated, self.chunk_size)

    def _require_new_names(self, call: Call) -> None:
        outer = {name for s in call.scopes if s.kind == "xmap" for name, _ in s.sizes}
        if reused := [name for name, _, _ in self.names if name in outer]:
            raise JAXTypeError(
                f"{call.title} defines the axis name {listed(reused)}, which an enclosing xmap "
                "has defined already. Give the inner axis another name."
            )

    def _require_resources(self, call: Call) -> None:
        for name, _, resources in self.names:
            for resource in resources:
                if not isinstance(resource, SerialLoop) and resource not in call.env.shape:
                    raise UnknownResourceError(
                        f"{call.title} assigns {name!r} to the resource {resource!r}, but "
                        + describe_scope(call.env)
                    )

    def _measure(
        self, call: Call, specs: Sequence[AxisSpec]
    ) -> tuple[list[Any], dict[Hashable, tuple[int, int | None]]]:
        """The global shapes; and each name's size, with the leaf it is from, if from any."""
        sizes: dict[Hashable, tuple[int, int | None]] = {
            name: (size, None) for name, size, _ in self.names if size is not None
        }
        mesh_axes = {
            name: tuple(r for r in resources if r in call.env.physical_resource_axes)
            for name, _, resources in self.names
        }
        avals = []
        for leaf, (aval, spec) in enumerate(zip(call.avals(), specs)):
            if reason := spec.misfit(aval.ndim):
                raise ValueError(
                    f"{call.title}: {call.path(leaf)} has shape {aval.shape}, but its "
                    f"in_axes {reason}."
                )
            shape = list(aval.shape)
            for dim, name in spec.positions:
                if call.host_local and call.host_local[leaf]:
                    shape[dim] *= hosts.hosts_along(call.mesh, mesh_axes[name])
                size, source = sizes.setdefault(name, (shape[dim], leaf))
                if size != shape[dim]:
                    raise ValueError(
                        f"{call.title}: the axis {name!r} has size {size} in "
                        f"{_source(call, source)}, but {shape[dim]} in {call.path(leaf)}, "
                        f"dimension {dim}. Make them agree, or use two axis names."
                    )
            avals.append(struct(aval, shape))
        if unknown := [name for name, _, _ in self.names if name not in sizes]:
            raise ValueError(
                f"{call.title} cannot tell the size of {listed(unknown)}: no argument is mapped "
                "over it. Give it in axis_sizes."
            )
        return avals, sizes


def _source(call: Call, leaf: int | None) -> str:
    return "axis_sizes" if leaf is None else call.path(leaf)


def _lay_out(
    call: Call,
    name: Hashable,
    measured: tuple[int, int | None],
    resources: tuple[Hashable, ...],
    mesh: Mesh | None,
    nested: bool,
) -> Layout:
    size, source = measured
    shape = call.env.shape
    lengths = {r: r.length if isinstance(r, SerialLoop) else shape[r] for r in resources}
    parts = math.prod(lengths[resource] for resource in resources)
    if size % parts:
        raise SizeError(
            f"{call.title}: the axis {name!r} has size {size} in {_source(call, source)}, which "
            f"its resources {listed(resources)} cannot split into {parts} equal parts. Pad it to "
            f"a multiple of {parts}, or use fewer devices or loop steps."
        )
    on_mesh = [r for r in resources if r in call.env.physical_resource_axes]
    loops = [r for r in resources if r not in on_mesh]
    steps = math.prod(lengths[loop] for loop in loops)
    axes = on_mesh if mesh else []  # inside soft_pmap, the devices are taken
    devices = math.prod(lengths[axis] for axis in axes)
    return Layout(
        name,
        size,
        tuple(MeshAxis(axis) if nested else axis for axis in axes),
        devices,
        max(1, size // devices // steps) if loops else None,
        # Each anonymous loop is a resource of its own.
        tuple((name, loop) if isinstance(loop, SerialLoop) else loop for loop in loops),
    )


def _first_device_of(backend: str | None) -> Sharding | None:
    try:
        return placement.on_backend(backend) if backend else None
    except RuntimeError:  # most old releases ignored a backend that was not there
        message = f"xmap's backend {backend!r} is not available; using {jax.default_backend()!r}."
        warnings.warn(message, stacklevel=2)
        return None
