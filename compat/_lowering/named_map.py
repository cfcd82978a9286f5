"""Spreads a traced body over the devices of a mesh."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from .. import _seam
from .blocks import DeviceWork, Labels
from .flow import Flow
from .interpreter import IN_ANY_MAP, UNDER_TRANSFORMS
from .keys import via_key_data
from .plan import Layout, Plan
from .position import Position, mesh_axes
from .primitives import Kind, transfer
from .tracing import Scope


@dataclass(frozen=True, eq=False)
class NamedMap:
    """A body, a plan, and the names on each argument and result: all it takes to run a map."""

    flow: Flow
    plan: Plan
    #: None on one device, and inside another map, which already runs per device.
    mesh: Mesh | None
    in_labels: Sequence[Labels]
    out_labels: Sequence[Labels]
    scopes: tuple[Scope, ...]

    def partition(self, labels: Labels) -> PartitionSpec:
        """How a whole value is sharded. An axis that its devices do not divide cannot be."""
        entries: list[Any] = [None] * len(labels)
        for dim, layout in self._split_dims(labels):
            if not layout.padding:
                entries[dim] = layout.mesh_axes if layout.mesh_axes[1:] else layout.mesh_axes[0]
        while entries and entries[-1] is None:
            entries.pop()
        return PartitionSpec(*entries)

    def __call__(self, consts: Sequence[Any], args: Sequence[Any], transformed: bool) -> list[Any]:
        at = Position(self.plan, UNDER_TRANSFORMS if transformed else IN_ANY_MAP, self.scopes)
        if self.mesh is None:
            return self._without_shard_map(at, consts, args)
        in_specs = PartitionSpec(), list(map(self.partition, self.in_labels))
        out_specs = list(map(self.partition, self.out_labels))
        per_device = _seam.shard_map(partial(self._per_device, at), self.mesh, in_specs, out_specs)
        return per_device(list(consts), list(args))

    def _per_device(self, at: Position, consts: Sequence[Any], args: Sequence[Any]) -> list[Any]:
        at = replace(at, coordinates={axis: lax.axis_index(axis) for axis in self.plan.mesh_shape})
        args = [self._pad(at, x, labels) for x, labels in zip(args, self.in_labels)]
        results = DeviceWork(self.flow, self.in_labels, self.out_labels).run(at, consts, args)
        return [
            via_key_data(partial(self._finish, at, labels=labels, varies=varies), x)
            for x, labels, varies in zip(results, self.out_labels, self.flow.outputs)
        ]

    def _pad(self, at: Position, x: Any, labels: Labels) -> Any:
        """Take this device's rows of an axis with a remainder, repeating the last to fill up."""
        for dim, layout in self._split_dims(labels):
            if layout.padding:
                x = via_key_data(partial(_own_rows, _first_row(at, layout), layout, dim), x)
        return x

    def _finish(self, at: Position, x: Any, labels: Labels, varies: frozenset[Hashable]) -> Any:
        x = at.from_device(x, mesh_axes(self.plan.ordered(varies.difference(labels))))
        for dim, layout in self._split_dims(labels):
            if layout.padding:
                x = lax.all_gather(x, layout.mesh_axes, axis=dim, tiled=True)
                x = lax.slice_in_dim(x, 0, layout.size, axis=dim)
        return x

    def _without_shard_map(self, at: Position, consts: Any, args: Sequence[Any]) -> list[Any]:
        """Inside another map, do shard_map's work: slice arguments and reassemble results."""
        axes = tuple(self.plan.mesh_shape)
        consts = [transfer(x, Kind.SPREAD, axes) for x in consts]
        parts = []
        for x, labels in zip(args, self.in_labels):
            x = transfer(x, Kind.SPREAD, axes)
            for dim, layout in self._split_dims(labels):
                x = lax.dynamic_slice_in_dim(x, _first_row(at, layout), layout.rows, dim)
            parts.append(x)
        return [
            via_key_data(partial(self._reassemble, at, labels=labels), x) if axes else x
            for x, labels in zip(self._per_device(at, consts, parts), self.out_labels)
        ]

    def _reassemble(self, at: Position, x: Any, labels: Labels) -> Any:
        if x.dtype == jnp.bool_:
            return self._reassemble(at, x.astype(jnp.uint8), labels).astype(bool)
        for dim, layout in self._split_dims(labels):
            whole = -jnp.zeros((*x.shape[:dim], layout.size, *x.shape[dim + 1 :]), x.dtype)
            x = lax.dynamic_update_slice_in_dim(whole, x, _first_row(at, layout), dim)
            x = transfer(x, Kind.SUM, layout.mesh_axes)
        return transfer(x, Kind.AGREE, self.plan.free_axes(frozenset(labels)))

    def _split_dims(self, labels: Labels) -> list[tuple[int, Layout]]:
        layouts = [(dim, self.plan.layouts[n]) for dim, n in enumerate(labels) if n is not None]
        return [(dim, layout) for dim, layout in layouts if layout.mesh_axes]


def _own_rows(first: Any, layout: Layout, dim: int, x: Any) -> Any:
    widths = [(0, layout.padding * (each == dim), 0) for each in range(x.ndim)]
    rows = lax.dynamic_slice_in_dim(lax.pad(x, x.dtype.type(0), widths), first, layout.rows, dim)
    last = lax.stop_gradient(lax.slice_in_dim(x, layout.size - 1, layout.size, axis=dim))
    real = first + lax.broadcasted_iota(jnp.int32, rows.shape, dim) < layout.size
    return jnp.where(real, rows, last)


def _first_row(at: Position, layout: Layout) -> Any:
    return at.along(layout.mesh_axes) * layout.rows
