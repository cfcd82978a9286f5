"""pmap: map one axis over devices, with one row on each."""

import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from packaging.version import Version

from ... import _jax
from ..._settings import settings
from ..arrays.results import PMAP_AXIS
from ..lowering.jaxprs import struct
from ..lowering.stage1_plan.layouts import Layout, MeshAxis
from ..lowering.stage1_plan.specs import AxisSpec
from ..lowering.stage2_analyse.tracing import Scope
from .call import Arguments, Call, TracedBody, positions, require_hashable
from .dispatch import Mapped, make_mapped
from .named_program import NamedCall, build_program, trace_rows
from .pmap_devices import DeviceChoice, too_few_devices
from .pmap_nesting import InnerAxis, bound_names, inner_axes, inner_axis, widest_chain
from .program import Definition, Program, require_callable
from .rows import measure, name_of_rows, parse_dimensions, specs_along
from .trees import Prefix, namer

#: Before, a static argument that could not be hashed was compared by identity.
_STATIC_MUST_HASH_FROM = Version("0.2.22")

#: Every function that `pmap` has returned.
pmapped: weakref.WeakSet[Any] = weakref.WeakSet()


def pmap(
    fun: Callable[..., Any],
    axis_name: Hashable | None = None,
    *by_position: Any,
    in_axes: Any = 0,
    out_axes: Any = 0,
    static_broadcasted_argnums: int | Sequence[int] = (),
    devices: Sequence[Any] | None = None,
    backend: str | None = None,
    axis_size: int | None = None,
    donate_argnums: int | Sequence[int] = (),
    global_arg_shapes: Any = None,
) -> Mapped:
    """Map `fun` over devices, with one row on each. Takes the signature of any release.

    Args:
      fun: the function of one row.
      axis_name: the name that collectives in `fun` use for the rows of all processes.
      by_position: the options that releases before 0.1.66 took by position.
      in_axes: a pytree prefix of the positional arguments: the dimension to map, or None to pass
        an argument whole. Keyword arguments are mapped on dimension 0.
      out_axes: the same for the results. None gives the result of row 0.
      static_broadcasted_argnums: arguments that `fun` gets as the Python values that they are.
      devices: those of all processes, in the order of the rows; by default the first of each.
      backend: the platform whose devices to use.
      axis_size: the number of rows of all processes together, which is checked.
      donate_argnums: arguments whose buffers the results may reuse.
      global_arg_shapes: has no effect. It was for a `sharded_jit` in the body.
    """
    require_callable("pmap", fun)
    early = _options_by_position(by_position)
    devices = early.get("devices", devices)
    static = early.get("static_broadcasted_argnums", static_broadcasted_argnums)
    static = positions(static, "static_broadcasted_argnums")
    donated = positions(donate_argnums, "donate_argnums")
    if both := sorted({*static} & {*donated}):
        raise ValueError(f"pmap's arguments {both} cannot be both static and donated.")
    definition = _Pmap(
        donated,
        axis_name,
        parse_dimensions(in_axes, "pmap's in_axes"),
        parse_dimensions(out_axes, "pmap's out_axes"),
        static,
        DeviceChoice(
            None if devices is None else tuple(devices),
            early.get("backend", backend),
            early.get("axis_size", axis_size),
        ),
    )
    mapped = make_mapped(fun, definition)
    pmapped.add(mapped)
    return mapped


def _options_by_position(values: Sequence[Any]) -> dict[str, Any]:
    """0.1.60 put the static arguments before the others. They are numbers, and devices are not."""
    names = ["devices", "backend", "axis_size"]
    if values and values[0] is not None and np.asarray(values[0]).dtype != object:
        names = names[1:] if isinstance(values[0], str) else ["static_broadcasted_argnums", *names]
    if len(values) > len(names):
        raise TypeError(f"pmap takes at most {len(names) + 2} arguments by position.")
    return dict(zip(names, values))


@dataclass(frozen=True)
class _Pmap(Definition):
    axis_name: Hashable | None
    in_axes: Prefix
    out_axes: Prefix
    static: tuple[int, ...]
    where: DeviceChoice

    kind = "pmap"

    def split(self, title: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        if any(not -len(args) <= position < len(args) for position in self.static):
            raise ValueError(
                f"{title} has static_broadcasted_argnums={self.static}, but got {len(args)} "
                "positional arguments. Pass the static ones by position."
            )
        arguments = Arguments.of(args, kwargs, self.static)
        if self.static and settings.is_before(_STATIC_MUST_HASH_FROM):
            return arguments.with_unhashable_by_identity()
        require_hashable(title, arguments)
        return arguments

    def host_local_leaves(self, call: Call) -> tuple[bool, ...] | None:
        """In every release, each process passed and received its own rows."""
        spans_hosts = not call.is_in_named_map and self.where.spans_hosts
        return (True,) * len(call.leaves) if spans_hosts else None

    def mesh_identity(self, call: Call) -> object:
        return None

    def build(self, call: Call) -> Program:
        dims, rows = measure(call, self._in_axes_of_dynamic(call))
        name = name_of_rows(self.axis_name, call)
        build = self._inner if call.is_in_named_map else self._outermost
        return build_program(build(call, name, specs_along(dims, name), rows), self.donated, None)

    def _outermost(self, call: Call, name: Hashable, specs: list[AxisSpec], rows: int) -> NamedCall:
        size = self.where.total_rows(call.title, rows)
        avals = [_with_rows(aval, spec, size) for aval, spec in zip(call.avals(), specs)]
        offered = inner_axes(len(self.where.local) // rows)
        scope = Scope("pmap", None, sizes=((name, size), *bound_names(offered)))
        traced = trace_rows(call, scope, avals, specs)

        named_in_body = _jax.named_axes_in_effects(traced.jaxpr)
        used = [axis for axis in offered if MeshAxis(axis.name) in named_in_body]
        mesh = self._mesh(call, rows, widest_chain(used))
        spread = Layout(name, size, (PMAP_AXIS,), size, shares_nothing=bool(call.host_local))
        out_specs = self._out_specs(call, traced, name)
        spread = _for_custom_rules(spread, call, out_specs)
        layouts = [spread if mesh else spread.on_one_device()]
        for axis in used:
            if not mesh or axis.name not in mesh.axis_names:
                layouts.append(Layout(MeshAxis(axis.name), axis.size))
        return NamedCall(call, traced, avals, specs, out_specs, layouts, mesh)

    def _mesh(self, call: Call, rows: int, inner: Sequence[InnerAxis]) -> Mesh | None:
        """None if the rows are to be vectorised."""
        widths = [axis.size for axis in inner]
        devices = self.where.take(call.title, rows * math.prod(widths))
        if _jax.STAGING in call.traces:
            if call.host_local:
                raise NotImplementedError(
                    f"{call.title} spans several processes, so it cannot be part of a jit, scan "
                    "or checkpoint. Move that inside the pmap."
                )
            # One program runs on one list of devices, and the rest of it may want another.
            has_other_mesh = call.mesh or any(scope.mesh for scope in call.scopes)
            if has_other_mesh or devices != jax.local_devices():
                return None
        names = PMAP_AXIS, *(axis.name for axis in inner)
        return Mesh(np.reshape(np.array(devices), (-1, *widths)), names)

    def _inner(self, call: Call, name: Hashable, specs: list[AxisSpec], rows: int) -> NamedCall:
        if self.where.devices is not None:
            raise ValueError(
                f"{call.title} is inside another map, so it cannot have `devices`. Give all of "
                "them to the outermost pmap."
            )
        self.where.require_axis_size(call.title, rows)
        enclosing = [scope for scope in call.scopes if scope.is_named]
        layout, axes = Layout(name, rows), []
        # Inside xmap or soft_pmap the devices are taken, and the rows are vectorised.
        if rows > 1 and all(scope.kind == "pmap" for scope in enclosing):
            axes = [self._axis_among_offered(call, rows, enclosing)]
            layout = Layout(name, rows, (MeshAxis(axes[0].name),), rows)
        avals = call.avals()
        scope = Scope("pmap", None, sizes=((name, rows), *bound_names(axes)))
        traced = trace_rows(call, scope, avals, specs)
        out_specs = self._out_specs(call, traced, name)
        layout = _for_custom_rules(layout, call, out_specs)
        outer_axes = {axis.name: axis.size for axis in axes}
        return NamedCall(call, traced, avals, specs, out_specs, [layout], None, None, outer_axes)

    def _axis_among_offered(self, call: Call, rows: int, enclosing: Sequence[Scope]) -> InnerAxis:
        axis = inner_axis(rows, enclosing)
        if MeshAxis(axis.name) not in dict(enclosing[0].sizes):
            needed = rows * math.prod(scope.sizes[0][1] for scope in enclosing)
            title = f"{call.title}, with the pmaps around it,"
            raise too_few_devices(title, needed, jax.device_count(self.where.backend))
        return axis

    def _in_axes_of_dynamic(self, call: Call) -> Prefix:
        """A tuple of in_axes has entries for the static arguments too."""
        entries = self.in_axes.tree.unflatten(self.in_axes.specs)
        if not self.static or not isinstance(entries, tuple | list):
            return self.in_axes
        slots = [slot for slot in call.arguments.dynamic_slots if isinstance(slot, int)]
        if slots and slots[-1] >= len(entries):
            raise ValueError(
                f"{call.title}: in_axes has {len(entries)} entries, but there are "
                f"{call.arguments.positional_count} positional arguments. Give the static "
                "arguments an entry too."
            )
        return Prefix.of(tuple(entries[slot] for slot in slots), self.in_axes.title)

    def _out_specs(self, call: Call, traced: TracedBody, name: Hashable) -> list[AxisSpec]:
        dims = self.out_axes.over(traced.out_tree, "results")
        for leaf, (dim, row) in enumerate(zip(dims, traced.jaxpr.out_avals)):
            if dim is None:
                continue
            if not -row.ndim - 1 <= dim <= row.ndim:
                raise ValueError(
                    f"{call.title}: out_axes is {dim} for "
                    f"{namer('result', traced.out_tree)(leaf)}, but with the mapped axis that "
                    f"result has only {row.ndim + 1} dimensions."
                )
            dims[leaf] = dim % (row.ndim + 1)
        return specs_along(dims, name)


def _for_custom_rules(layout: Layout, call: Call, out_specs: Sequence[AxisSpec]) -> Layout:
    """Each device ran a custom_vjp rule on its own cotangents, whatever the rows shared.

    No release had reverse mode with an unmapped result, so that case keeps the meaning of vmap.
    """
    is_apart = not call.at_top_level and all(spec.names for spec in out_specs)
    return replace(layout, rules_see_one_row=is_apart)


def _with_rows(aval: Any, spec: AxisSpec, size: int) -> jax.ShapeDtypeStruct:
    """The shape that the rows of all processes have together."""
    mapped = dict(spec.positions)
    return struct(aval, [size if dim in mapped else n for dim, n in enumerate(aval.shape)])
