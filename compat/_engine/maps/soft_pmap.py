"""soft_pmap: map one axis of any size over the local devices."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np
from jax.sharding import Mesh
from packaging.version import Version

from ..._settings import MESHES_EQUAL_FROM, settings
from ..lowering.jaxprs import does_more_than_print
from ..lowering.stage1_plan.layouts import Layout
from ..lowering.stage2_analyse.tracing import Scope
from ..lowering.stage3_choose_blocks.choice import ChunkSize
from .call import Call, positions
from .dispatch import Mapped, make_mapped
from .named_program import (
    NamedCall,
    build_program,
    from_host,
    measures,
    parse_chunk_size,
    trace_rows,
)
from .program import Definition, Program, require_callable
from .rows import measure, name_of_rows, parse_dimensions, specs_along
from .trees import Prefix


def soft_pmap(
    fun: Callable[..., Any],
    axis_name: Hashable | None = None,
    in_axes: Any = 0,
    *,
    backend: str | None = None,
    donate_argnums: int | Sequence[int] = (),
    chunk_size: int | Literal["measure"] | None = None,
) -> Mapped:
    """Map `fun` over any number of rows, spread over the local devices.

    Args:
      fun: the function of one row. Results are stacked along dimension 0.
      axis_name: the name that collectives in `fun` use for the rows.
      in_axes: a pytree prefix of the positional arguments: the dimension to map, or None to pass
        an argument whole. Keyword arguments are mapped on dimension 0.
      backend: the platform whose devices to use.
      donate_argnums: arguments whose buffers the results may reuse.
      chunk_size: rows to vectorise together on a device; chosen for you by default. "measure"
        times a few sizes at the first call.
    """
    require_callable("soft_pmap", fun)
    if isinstance(in_axes, str):  # the third parameter until 0.1.65
        in_axes, backend = 0, in_axes
    definition = _SoftPmap(
        positions(donate_argnums, "donate_argnums"),
        axis_name,
        parse_dimensions(in_axes, "soft_pmap's in_axes"),
        backend,
        parse_chunk_size(chunk_size),
    )
    return make_mapped(fun, definition)


@dataclass(frozen=True)
class _SoftPmap(Definition):
    axis_name: Hashable | None
    in_axes: Prefix
    backend: str | None
    chunk_size: ChunkSize

    kind = "soft_pmap"
    marks_results = True

    def host_local_leaves(self, call: Call) -> tuple[bool, ...] | None:
        return None

    def mesh_identity(self, call: Call) -> object:
        """From 0.2.10 on, it made a mesh of its own at each call."""
        makes_mesh = not settings.is_before(Version("0.2.10"))
        return object() if makes_mesh and settings.is_before(MESHES_EQUAL_FROM) else None

    def key(self, call: Call) -> Hashable:
        # Only with a remainder does the program depend on where the inputs are.
        on_host, devices = from_host(call), jax.local_device_count(self.backend)
        has_remainder = on_host and measure(call, self.in_axes)[1] % devices
        return measures(self.chunk_size, call), on_host if has_remainder else ()

    def build(self, call: Call) -> Program:
        name, avals = name_of_rows(self.axis_name, call), call.avals()
        dims, size = measure(call, self.in_axes)
        specs = specs_along(dims, name)
        traced = trace_rows(call, Scope("soft_pmap", None, sizes=((name, size),)), avals, specs)
        # A padding row cannot both stay away from a host callback and have its answer.
        mesh = self._mesh(call, size, exact=does_more_than_print(traced.jaxpr))
        layout = Layout(name, size, mesh.axis_names, mesh.size) if mesh else Layout(name, size)
        out_specs = specs_along([0] * traced.out_tree.num_leaves, name)
        named = NamedCall(call, traced, avals, specs, out_specs, [layout], mesh)
        return build_program(named, self.donated, self.chunk_size)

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
