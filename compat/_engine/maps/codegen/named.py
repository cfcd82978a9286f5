"""The port of a map with names: `vmap` and `lax.map`, inside `shard_map` or under a plain `jit`."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jax.tree_util import PyTreeDef

from ...lowering.jaxprs import nbytes
from ...lowering.stage1_plan.layouts import Labels, Layout, mesh_axes
from ...lowering.stage4_rewrite.named_map import NamedMap
from ..rows import is_unnamed
from . import meshes
from .prefixes import prefix
from .source import Body, call, identifier, literal, shard_map

#: Index 0 of a result that small is taken without asking whether it varies, to keep prefixes short.
_SMALL_BYTES = 4096


class SourceForm(NamedTuple):
    #: Whether the devices are a `shard_map`'s. Otherwise the compiler spreads the `vmap`s.
    is_manual: bool
    #: Whether it keeps the loops, within which a name cannot be used.
    has_loops: bool


def _can_be_mesh_axis(layout: Layout) -> bool:
    """XLA writes the names of mesh axes into its own text, and trips over odd ones."""
    is_plain = isinstance(layout.name, str) and re.fullmatch(r"[\w .-]+", layout.name, re.ASCII)
    return layout.rows == 1 and bool(is_plain or is_unnamed(layout.name))


def forms_for(named_map: NamedMap) -> list[SourceForm]:
    """The plainest first."""
    layouts = named_map.plan.logical
    axes = mesh_axes(layouts) if named_map.mesh else ()
    looped = [True, False] if any(layout.steps > 1 for layout in layouts) else [False]

    def fits_shard_map(has_loops: bool) -> bool:
        spread = (layout for layout in layouts if layout.mesh_axes)
        return len(axes) == len({*axes}) > 0 and all(
            not layout.padding and (_can_be_mesh_axis(layout) or (has_loops and layout.steps > 1))
            for layout in spread
        )

    forms = [
        SourceForm(is_manual, has_loops) for has_loops in looped for is_manual in (True, False)
    ]
    return [form for form in forms if not form.is_manual or fits_shard_map(form.has_loops)]


@dataclass
class NamedWriter:
    named_map: NamedMap
    form: SourceForm
    #: Of the arguments and of the results, as the mapped function is to see them.
    trees: tuple[PyTreeDef, PyTreeDef]
    #: Whether the port takes `devices`, as pmap did, and not a `mesh`.
    takes_devices: bool
    #: The names that the maps around it bind.
    outer_names: Iterable[Hashable]

    def __post_init__(self) -> None:
        self._mesh: Any = self.named_map.mesh
        self.layouts = self.named_map.plan.logical
        self.spread = [lay for lay in self.layouts if lay.mesh_axes and self.named_map.mesh]
        self.looped = [lay for lay in self.layouts if lay.steps > 1 and self.form.has_loops]
        #: Those that are mesh axes under their own names, so that no collective needs editing.
        self.manual = [lay for lay in self.spread if self.form.is_manual and lay.rows == 1]
        if any(layout.padding for layout in self.spread):
            self.spread = []

    @property
    def devices(self) -> list[Any]:
        """Those of the port's mesh, in its order."""
        if not self.spread:
            return []
        grid = self._mesh.devices
        if self.takes_devices:  # the rest were for the pmaps within
            return list(grid.flat[: self.spread[0].devices])
        return list((grid.transpose(self._order()) if self.form.is_manual else grid).flat)

    @property
    def mesh_names(self) -> list[Hashable]:
        """The axes of a `shard_map`'s mesh."""
        return [*self._groups().values()]

    @property
    def has_box_for_each_process(self) -> bool:
        """Whether a process's slice has a meaning on the port's mesh. Merging axes can spoil it."""
        if not (self.form.is_manual and self.spread) or self.takes_devices:
            return True
        sizes = list(map(self.named_map.plan.count, self._groups()))
        owners = np.reshape([device.process_index for device in self.devices], sizes)
        places = (np.argwhere(owners == owner) for owner in np.unique(owners))
        return all(np.prod(np.ptp(each, axis=0) + 1) == len(each) for each in places)

    def mesh_statements(self) -> list[str]:
        if not self.spread:
            is_uneven = any(layout.padding for layout in self.layouts)
            return ["# This runs on one device: pad the rows to spread them evenly."] * is_uneven
        if self.takes_devices:
            devices, axes = meshes.device_list(self.devices), (self._axis(self.spread[0]),)
            return [f"mesh = Mesh({devices} if devices is None else devices, {literal(axes)})"]
        return self._renamed_mesh() if self.form.is_manual else [meshes.default_mesh(self._mesh)]

    def body(self) -> Body:
        body = Body()
        vectorised = [lay for lay in self.layouts if lay not in self.manual + self.looped]
        self._take_index_0(body, self.manual + vectorised)
        # From the outside in, so that each sees the dimensions that the ones before have left.
        order = self.manual + self.looped + vectorised
        for depth in reversed(range(len(self.manual), len(order))):
            wrap = self._loop if order[depth] in self.looped else self._vectorise
            wrap(body, order[depth], [self._axes(side, order, depth) for side in (0, 1)])
        if self.form.is_manual:
            self._map_shards(body)
        return body

    def shardings(self, body: Body) -> dict[str, str]:
        """The options of the `jit` that spreads the `vmap`s."""
        if self.form.is_manual or not self.spread:
            return {}
        body.helpers.add("on")
        body.add(
            f"in_shardings = {self._specs('on', 0)}", f"out_shardings = {self._specs('on', 1)}"
        )
        return {side: side for side in ("in_shardings", "out_shardings")}

    def leaf_specs(
        self, function: str, side: int, only: Sequence[Layout] | None = None
    ) -> list[str]:
        """Source for each argument (side 0) or result (side 1)."""
        axes = {lay.name: self._axis(lay) for lay in (self.spread if only is None else only)}
        return [meshes.spec(function, [*map(axes.get, labels)]) for labels in self._labels(side)]

    def _name(self, layout: Layout) -> Hashable:
        if is_unnamed(layout.name):
            return identifier("rows", map(str, self.outer_names))
        return layout.name

    def _axis(self, layout: Layout) -> Hashable:
        """Its mesh axes in the port. A name must not come to mean only the devices of its rows."""
        if layout in self.manual:
            return self._name(layout)
        if self.form.is_manual or self.takes_devices:
            taken = [str(each.name) for each in self.layouts]
            return identifier(f"devices_{self._name(layout)}", taken)
        return layout.mesh_axes if len(layout.mesh_axes) > 1 else layout.mesh_axes[0]

    def _groups(self) -> dict[tuple[Hashable, ...], Hashable]:
        """The old mesh axes that make up each new one. The devices keep their order if they can."""
        old = self._mesh.axis_names
        groups = {layout.mesh_axes: self._axis(layout) for layout in self.spread}
        for axis in old:
            if axis not in mesh_axes(self.spread):
                taken = [*map(str, groups.values()), *(str(lay.name) for lay in self.layouts)]
                groups[axis,] = identifier(str(axis), taken)
        return {axes: groups[axes] for axes in sorted(groups, key=lambda axes: old.index(axes[0]))}

    def _order(self) -> tuple[int, ...]:
        return tuple(self._mesh.axis_names.index(axis) for axes in self._groups() for axis in axes)

    def _renamed_mesh(self) -> list[str]:
        groups, order = self._groups(), self._order()
        devices = "devices" if list(order) == sorted(order) else f"devices.transpose({order})"
        if len(groups) < len(order):
            sizes = list(map(self.named_map.plan.count, groups))
            devices = f"np.reshape({devices}, {literal((-1, *sizes[1:]))})"
        statements = [
            f"devices = mesh.devices if mesh else {meshes.device_grid(self._mesh)}",
            "# The mesh uses the body's axis names, so that no collective needs editing.",
            f"mesh = Mesh({devices}, {literal(tuple(self.mesh_names))})",
        ]
        for layout in self.spread:
            if not self._is_carried(layout):
                statements.append(
                    f"assert mesh.shape[{literal(self._axis(layout))}] == {layout.devices}"
                )
        return statements

    def _labels(self, side: int) -> Sequence[Labels]:
        return self.named_map.out_labels if side else self.named_map.in_labels

    def _is_carried(self, layout: Layout) -> bool:
        return any(layout.name in labels for labels in self._labels(0))

    def _axes(self, side: int, order: Sequence[Layout], depth: int) -> str:
        """`in_axes` or `out_axes` for the name at that depth."""
        gone, name = [layout.name for layout in order[:depth]], order[depth].name
        left = ([label for label in labels if label not in gone] for labels in self._labels(side))
        entries = [str(labels.index(name)) if name in labels else "None" for labels in left]
        return prefix(self.trees[side], entries, "None")

    def _specs(self, function: str, side: int, only: Sequence[Layout] | None = None) -> str:
        return prefix(self.trees[side], self.leaf_specs(function, side, only), f"{function}()")

    def _take_index_0(self, body: Body, layouts: Sequence[Layout]) -> None:
        """Of the results that vary over a name which their `out_axes` omits."""
        statements, omitted = [], self.named_map.omitted()
        results = list(zip(omitted, self._labels(1), self.named_map.body.jaxpr.out_avals))
        for layout in layouts:
            if not any(layout in each for each in omitted):
                continue
            first = f"lax.all_gather(x, {literal(self._name(layout))})[0]"
            wanted = [
                "True" if layout in each
                else "False" if layout.name in labels or nbytes(aval) > _SMALL_BYTES
                else None
                for each, labels, aval in results
            ]  # fmt: skip
            varies = prefix(self.trees[1], wanted, "False")
            if varies == "True":
                statements.append(f"results = jax.tree.map(lambda x: {first}, results)")
            else:
                body.helpers.add("over")
                statements.append(f"first = lambda x, varies: {first} if varies else x")
                statements.append(f"results = {call('over', 'first', varies, 'results')}")
        if statements:
            why = "# These results vary over an axis that out_axes omits, so take index 0."
            body.define("at_index_0", ["results = fun(*args)", why, *statements, "return results"])

    def _vectorise(self, body: Body, layout: Layout, axes: Sequence[str]) -> None:
        is_used = not is_unnamed(layout.name) or any(layout in o for o in self.named_map.omitted())
        is_spread = layout in self.spread and not self.form.is_manual
        # One resource cannot split two dimensions of a value, and JAX takes it that they meet.
        is_spread &= len({*mesh_axes(self.spread)}) == len(mesh_axes(self.spread))
        in_axes, out_axes = (None if text == "0" else text for text in axes)
        vmap = call(
            "jax.vmap",
            body.current,
            in_axes=in_axes,
            out_axes=out_axes,
            axis_name=literal(self._name(layout)) if is_used else None,
            axis_size=None if self._is_carried(layout) else str(layout.size),
            spmd_axis_name=literal(self._axis(layout)) if is_spread else None,
        )
        body.assign("vectorised", vmap)

    def _loop(self, body: Body, layout: Layout, axes: Sequence[str]) -> None:
        block = f"rows // {layout.steps}" if layout.loops else str(layout.block)
        if list(axes) == ["0", "0"]:
            statements = ["rows = len(jax.tree.leaves(args)[0])"] * bool(layout.loops)
            loop = call("lax.map", f"lambda row: {body.current}(*row)", "args", batch_size=block)
            body.define(body.fresh("looped"), [*statements, f"return {loop}"])
            return
        body.helpers |= {"over", "in_blocks"}
        rows = layout.rows if self.form.is_manual else layout.size
        size = None if self._is_carried(layout) else str(rows)
        looped = call("in_blocks", body.current, *axes, f"lambda rows: {block}", size=size)
        body.assign(body.fresh("looped"), looped)

    def _map_shards(self, body: Body) -> None:
        body.add(f"in_specs = {self._specs('P', 0)}", f"out_specs = {self._specs('P', 1)}")
        if self.manual:
            args = self._reshaped(body, "jnp.squeeze", 0, "args")
            results = self._reshaped(body, "jnp.expand_dims", 1, "results")
            statements = [f"args = {args}"] * (args != "args")
            statements += [f"results = {body.current}(*args)", f"return {results}"]
            body.define("per_device", statements)
        body.assign("mapped", shard_map(body.current))

    def _reshaped(self, body: Body, reshape: str, side: int, tree: str) -> str:
        """A device sees its one row with a dimension of 1. With more rows, `squeeze` objects."""
        names = [layout.name for layout in self.manual]
        dims = {
            tuple(d for d, n in enumerate(labels) if n in names) for labels in self._labels(side)
        }
        if dims <= {()}:
            return tree
        if len(dims) == 1:
            (only,) = dims
            return f"jax.tree.map(lambda x: {reshape}(x, {only if only[1:] else only[0]}), {tree})"
        body.helpers |= {"over", "dims"}
        specs = ("in_specs", "out_specs")[side]
        if self.manual != self.spread:
            specs = self._specs("P", side, self.manual)
        return call("over", f"lambda x, spec: {reshape}(x, dims(spec))", specs, tree)
