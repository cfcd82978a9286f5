"""soft_pmap: map one axis of any size over the local devices."""

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from packaging.version import Version

from .._lowering.jaxprs import does_more_than_print
from .._lowering.stage1_plan.layouts import Layout
from .._lowering.stage1_plan.specs import AxisSpec
from .._lowering.stage2_analyse.tracing import Scope
from .._lowering.stage3_choose_blocks.choice import ChunkSize
from .._settings import MESHES_EQUAL_FROM, settings
from .call import Call, positions
from .dispatch import Mapped, make_mapped
from .named_program import NamedCall, build_program, parse_chunk_size, trace_rows
from .program import Definition, Program, require_callable
from .trees import Prefix


def soft_pmap(
    fun: Callable[..., Any],
    axis_name: Hashable | None = None,
    in_axes: Any = 0,
    *,
    backend: str | None = None,
    donate_argnums: int | Sequence[int] = (),
    chunk_size: int | None = None,
) -> Mapped:
    """Map `fun` over any number of rows, spread over the local devices.

    Args:
      fun: the function of one row. Results are stacked along dimension 0.
      axis_name: the name that collectives in `fun` use for the rows.
      in_axes: a pytree prefix of the positional arguments: the dimension to map, or None to pass
        an argument whole. Keyword arguments are mapped on dimension 0.
      backend: the platform whose devices to use.
      donate_argnums: arguments whose buffers the results may reuse.
      chunk_size: rows to vectorise together on a device; chosen for you by default.
    """
    require_callable("soft_pmap", fun)
    if isinstance(in_axes, str):  # the third parameter until 0.1.65
        in_axes, backend = 0, in_axes
    dims = jax.tree_util.tree_map_with_path(_dimension, in_axes)
    definition = _SoftPmap(
        positions(donate_argnums, "donate_argnums"),
        axis_name,
        Prefix.of(dims, "soft_pmap's in_axes"),
        backend,
        parse_chunk_size(chunk_size),
    )
    return make_mapped(fun, definition)


def _dimension(path: Any, dim: Any) -> int:
    if not hasattr(dim, "__index__"):
        raise _BadInAxes(
            f"soft_pmap's in_axes{jax.tree_util.keystr(path)} is {dim!r}, but it takes the "
            "number of a dimension, or None."
        )
    return operator.index(dim)


class _BadInAxes(ValueError, TypeError):
    pass


@dataclass(frozen=True)
class _Unnamed:
    """The name of the rows when the user gives none."""

    depth: int

    def __repr__(self) -> str:
        return "<rows>"


@dataclass(frozen=True)
class _SoftPmap(Definition):
    axis_name: Hashable | None
    in_axes: Prefix
    backend: str | None
    chunk_size: ChunkSize

    kind = "soft_pmap"

    def spans_hosts(self, call: Call) -> bool:
        return False

    def mesh_identity(self, call: Call) -> object:
        """From 0.2.10 on, it made a mesh of its own at each call."""
        makes_mesh = not settings.is_before(Version("0.2.10"))
        return object() if makes_mesh and settings.is_before(MESHES_EQUAL_FROM) else None

    def build(self, call: Call) -> Program:
        name = _Unnamed(len(call.scopes)) if self.axis_name is None else self.axis_name
        avals = call.avals()
        dims, size = self._measure(call, avals)
        specs = [AxisSpec() if dim is None else AxisSpec(((dim, name),)) for dim in dims]
        traced = trace_rows(call, Scope("soft_pmap", None, sizes=((name, size),)), avals, specs)
        # A padding row cannot both stay away from a host callback and have its answer.
        mesh = self._mesh(call, size, exact=does_more_than_print(traced.jaxpr))
        layout = Layout(name, size, mesh.axis_names, mesh.size) if mesh else Layout(name, size)
        out_specs = [AxisSpec(((0, name),))] * traced.out_tree.num_leaves
        named = NamedCall(call, traced, avals, specs, out_specs, [layout], mesh)
        return build_program(named, self.donated, self.chunk_size)

    def _measure(self, call: Call, avals: Sequence[Any]) -> tuple[list[int | None], int]:
        """The mapped dimension of each leaf, and their common size."""
        positional = call.tree.children()[: call.arguments.positional_count]
        dims = self.in_axes.over(jax.tree_util.treedef_tuple(positional), "arguments")
        dims += [0] * (len(avals) - len(dims))
        first_of_size: dict[int, int] = {}
        for leaf, (dim, aval) in enumerate(zip(dims, avals)):
            if dim is None:
                continue
            if not -aval.ndim <= dim < aval.ndim:
                raise ValueError(
                    f"{call.title} is to map dimension {dim} of {call.path(leaf)}, but that "
                    f"has shape {aval.shape}. To pass an argument whole, give None in in_axes."
                )
            dims[leaf] = dim % aval.ndim
            first_of_size.setdefault(aval.shape[dim], leaf)
        if not first_of_size:
            raise ValueError(f"{call.title} has nothing to map: in_axes maps no array.")
        if len(first_of_size) > 1:
            found = ", ".join(f"{call.path(leaf)} has {n}" for n, leaf in first_of_size.items())
            raise ValueError(
                f"{call.title} needs the same number of rows in each mapped argument, but "
                f"{found}. To pass an argument whole, give None in in_axes."
            )
        return dims, next(iter(first_of_size))

    def _mesh(self, call: Call, size: int, exact: bool) -> Mesh | None:
        if not size or call.is_in_named_map:
            return None
        # One program runs on one set of devices, so as part of a larger one we take its mesh.
        around = next((scope.mesh for scope in call.scopes if scope.mesh), None)
        around = around or (None if call.at_top_level else call.mesh)
        if around and not (exact and size % around.size):
            return around
        devices = jax.local_devices(backend=self.backend)
        count = max(n for n in range(1, len(devices) + 1) if not (exact and size % n))
        return Mesh(np.array(devices[:count]), ("devices",))
