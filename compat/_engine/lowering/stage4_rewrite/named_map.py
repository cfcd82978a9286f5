"""Spreads an annotated body over the devices of a mesh."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from .... import _jax
from ..stage1_plan.layouts import Labels, Layout, Plan, mesh_axes
from ..stage2_analyse.analysis import Analysis
from ..stage2_analyse.annotated import AnnotatedJaxpr
from ..transfer import Transfer, transfer
from .blocks import DeviceWork
from .context import LoweringContext
from .keys import via_key_data


@dataclass(frozen=True, eq=False)
class NamedMap:
    """A body, a plan, and the names on each argument and result: all it takes to run a map."""

    body: AnnotatedJaxpr
    plan: Plan
    analysis: Analysis
    #: None on one device, and inside another map, which already runs per device.
    mesh: Mesh | None
    in_labels: Sequence[Labels]
    out_labels: Sequence[Labels]
    #: Whether the shard_map calls the mesh's axes by names that no user's code can mean.
    hides_mesh_axes: bool = False
    #: For these two, see `LoweringContext`.
    freezes_padding: bool = False
    watch: Callable[..., None] | None = None
    #: The arguments that come with their padding rows.
    prepadded: Collection[int] = ()

    def partition(self, labels: Labels, is_padded: bool = False) -> PartitionSpec:
        """How a whole value is sharded. An axis that its devices do not divide cannot be."""
        entries: list[Any] = [None] * len(labels)
        for dim, layout in self._split_dims(labels):
            if is_padded or not layout.padding:
                axes = layout.mesh_axes
                entries[dim] = axes if len(axes) > 1 else axes[0]
        while entries and entries[-1] is None:
            entries.pop()
        return PartitionSpec(*entries)

    def in_specs(self) -> list[PartitionSpec]:
        return [self.partition(each, i in self.prepadded) for i, each in enumerate(self.in_labels)]

    def omitted(self) -> list[list[Layout]]:
        """For each result, the names that it varies over but lacks, and so takes index 0 of."""
        results = zip(self.body.out_names, self.out_labels)
        return [self.plan.ordered(varies.difference(labels)) for varies, labels in results]

    def run(self, consts: Sequence[Any], args: Sequence[Any], rewrites: int) -> list[Any]:
        padded = self.plan.padded if self.freezes_padding else None
        context = LoweringContext(self.plan, self.analysis, rewrites, padded, self.watch)
        if self.mesh is None:
            return self._without_shard_map(context, consts, args)
        if self.hides_mesh_axes:
            return self._with_mesh_axes_hidden(self.mesh, consts, args, rewrites)
        context = replace(context, device_ids=self.mesh.device_ids)
        fed_in = self.plan.mesh_shape if _jax.AXIS_INDEX_CAN_STRAY else {}
        indices = [lax.iota(jnp.int32, size) for size in fed_in.values()]
        per_device = _jax.shard_map(
            partial(self._per_device, context),
            self.mesh,
            (PartitionSpec(), self.in_specs(), list(map(PartitionSpec, fed_in))),
            list(map(self.partition, self.out_labels)),
        )
        return per_device(list(consts), list(args), indices)

    def _with_mesh_axes_hidden(
        self, mesh: Mesh, consts: Sequence[Any], args: Sequence[Any], rewrites: int
    ) -> list[Any]:
        private: dict[Hashable, Hashable] = {axis: f"compat_{axis}" for axis in mesh.axis_names}
        renamed = replace(
            self,
            plan=self.plan.with_mesh_axes_renamed(private),
            mesh=Mesh(mesh.devices, tuple(private.values())),
            hides_mesh_axes=False,
        )
        retyped = partial(_jax.retyped_for, mesh)
        return list(map(retyped, renamed.run(consts, list(map(retyped, args)), rewrites)))

    def _per_device(
        self,
        context: LoweringContext,
        consts: Sequence[Any],
        args: Sequence[Any],
        indices: Sequence[Any] = (),
    ) -> list[Any]:
        """`indices`, if given, hold this device's place along each mesh axis."""
        axes = self.plan.mesh_shape
        places = [index.reshape(()) for index in indices] or map(lax.axis_index, axes)
        context = replace(context, coordinates=dict(zip(axes, places)))
        args = [
            x if i in self.prepadded else self._pad(context, x, self.in_labels[i])
            for i, x in enumerate(args)
        ]
        results = DeviceWork(self.body, self.in_labels, self.out_labels).run(context, consts, args)
        return [
            via_key_data(partial(self._finish, context, labels=labels, omitted=omitted), x)
            for x, labels, omitted in zip(results, self.out_labels, self.omitted())
        ]

    def _pad(self, context: LoweringContext, x: Any, labels: Labels) -> Any:
        """Take this device's rows of an axis with a remainder, repeating the last to fill up."""
        for dim, layout in self._split_dims(labels):
            if layout.padding:
                x = via_key_data(partial(_own_rows, _first_row(context, layout), layout, dim), x)
        return x

    def _finish(
        self, context: LoweringContext, x: Any, labels: Labels, omitted: list[Layout]
    ) -> Any:
        x = context.from_device(x, mesh_axes(omitted))
        for dim, layout in self._split_dims(labels):
            if layout.padding:
                x = lax.all_gather(x, layout.mesh_axes, axis=dim, tiled=True)
                x = lax.slice_in_dim(x, 0, layout.size, axis=dim)
        return x

    def _without_shard_map(
        self, context: LoweringContext, consts: Any, args: Sequence[Any]
    ) -> list[Any]:
        """Inside another map, do shard_map's work: slice arguments and reassemble results."""
        axes = tuple(self.plan.mesh_shape)
        consts = [transfer(x, Transfer.SPREAD, axes) for x in consts]
        parts = []
        for x, labels in zip(args, self.in_labels):
            x = transfer(x, Transfer.SPREAD, axes)
            for dim, layout in self._split_dims(labels):
                x = lax.dynamic_slice_in_dim(x, _first_row(context, layout), layout.rows, dim)
            parts.append(x)
        return [
            via_key_data(partial(self._reassemble, context, labels=labels), x) if axes else x
            for x, labels in zip(self._per_device(context, consts, parts), self.out_labels)
        ]

    def _reassemble(self, context: LoweringContext, x: Any, labels: Labels) -> Any:
        if x.dtype == jnp.bool_:
            return self._reassemble(context, x.astype(jnp.uint8), labels).astype(bool)
        for dim, layout in self._split_dims(labels):
            whole = -jnp.zeros((*x.shape[:dim], layout.size, *x.shape[dim + 1 :]), x.dtype)
            x = lax.dynamic_update_slice_in_dim(whole, x, _first_row(context, layout), dim)
            x = transfer(x, Transfer.SUM, layout.mesh_axes)
        return transfer(x, Transfer.AGREE, self.plan.free_axes(frozenset(labels)))

    def _split_dims(self, labels: Labels) -> list[tuple[int, Layout]]:
        layouts = [(dim, self.plan.layouts[n]) for dim, n in enumerate(labels) if n is not None]
        return [(dim, layout) for dim, layout in layouts if layout.mesh_axes]


def _own_rows(first: Any, layout: Layout, dim: int, x: Any) -> Any:
    widths = [(0, layout.padding if each == dim else 0, 0) for each in range(x.ndim)]
    rows = lax.dynamic_slice_in_dim(lax.pad(x, x.dtype.type(0), widths), first, layout.rows, dim)
    last = lax.stop_gradient(lax.slice_in_dim(x, layout.size - 1, layout.size, axis=dim))
    real = first + lax.broadcasted_iota(jnp.int32, rows.shape, dim) < layout.size
    return jnp.where(real, rows, last)


def _first_row(context: LoweringContext, layout: Layout) -> Any:
    return context.along(layout.mesh_axes) * layout.rows
