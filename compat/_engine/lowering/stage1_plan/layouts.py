"""How each name is split over devices, loop steps and a vectorised block. Plain data."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

Names = frozenset[Hashable]
NO_NAMES: Names = frozenset()
#: For each dimension of a value, its name or None.
Labels = tuple[Hashable | None, ...]


def union(sets: Sequence[Names]) -> Names:
    return sets[0] if len(sets) == 1 else NO_NAMES.union(*sets)


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


@dataclass(frozen=True)
class MeshAxis:
    """The name by which a nested map reaches a mesh axis; the outermost map resolves it."""

    name: Hashable

    def __repr__(self) -> str:
        return f"<mesh axis {self.name!r}>"


@dataclass(frozen=True)
class Block:
    """The vmap axis of a name's block. Being our own type, it clashes with no user's name."""

    name: Hashable
    width: int
    #: How many maps enclose it: nested ones may reuse a name.
    depth: int


@dataclass(frozen=True)
class Layout:
    """One name. Each device holds a contiguous run of `rows`, and works on `block` at a time."""

    name: Hashable
    size: int
    #: Most significant first.
    mesh_axes: tuple[Hashable, ...] = ()
    devices: int = 1
    #: Rows vectorised together; None for all of a device's.
    chunk: int | None = None
    #: The serial loops that the user assigned to it.
    loops: tuple[Hashable, ...] = ()
    #: Whether each process brings its own version of what the rows seem to share, as under pmap.
    shares_nothing: bool = False
    #: Whether a custom_vjp rule sees each row's own cotangent even of a shared value, as in pmap.
    rules_see_one_row: bool = False

    @property
    def rows(self) -> int:
        return ceil_div(self.size, self.devices)

    @property
    def block(self) -> int:
        return self.rows if self.chunk is None else min(self.chunk, self.rows)

    @property
    def steps(self) -> int:
        return ceil_div(self.rows, self.block) if self.rows else 1

    @property
    def padding(self) -> int:
        return self.rows * self.devices - self.size

    @property
    def resources(self) -> tuple[Hashable, ...]:
        return self.mesh_axes + self.loops

    def on_one_device(self) -> "Layout":
        """The same name with no mesh axes, and as many rows at work at a time."""
        chunk = None if self.steps == 1 else self.block * self.devices
        return replace(self, mesh_axes=(), devices=1, chunk=chunk)


def mesh_axes(layouts: Iterable[Layout]) -> tuple[Hashable, ...]:
    return tuple(axis for layout in layouts for axis in layout.mesh_axes)


@dataclass(frozen=True)
class Plan:
    layouts: Mapping[Hashable, Layout] = field(default_factory=dict)
    #: The mesh axes that the body runs across, in the mesh's order, with their sizes.
    mesh_shape: Mapping[Hashable, int] = field(default_factory=dict)

    @property
    def logical(self) -> list[Layout]:
        """The layouts of the user's names."""
        return [lay for lay in self.layouts.values() if not isinstance(lay.name, MeshAxis)]

    @property
    def padded(self) -> Layout | None:
        """Only soft_pmap pads, and it has one name."""
        return next((layout for layout in self.logical if layout.padding), None)

    def own(self, names: Iterable[Hashable]) -> list[Layout]:
        """The layouts of those of `names` that this map binds, in the order given."""
        return [self.layouts[name] for name in names if name in self.layouts]

    def ordered(self, names: Names) -> list[Layout]:
        """The layouts of a set of names, in an order that is the same in every process."""
        return [layout for name, layout in self.layouts.items() if name in names]

    def free_axes(self, names: Names) -> tuple[Hashable, ...]:
        """The mesh axes along which a value that varies over only `names` is replicated."""
        taken = mesh_axes(self.own(names))
        return tuple(axis for axis in self.mesh_shape if axis not in taken)

    def count(self, mesh_axes: Iterable[Hashable]) -> int:
        return math.prod(self.mesh_shape[axis] for axis in mesh_axes)

    def clash(self, names: Names) -> tuple[Hashable, Hashable, Hashable] | None:
        """Two of `names` that share a resource, and that resource."""
        users: dict[Hashable, Hashable] = {}
        for layout in self.ordered(names):
            for resource in layout.resources:
                if users.setdefault(resource, layout.name) != layout.name:
                    return users[resource], layout.name, resource
        return None

    def with_layout(self, layout: Layout) -> "Plan":
        return replace(self, layouts={**self.layouts, layout.name: layout})

    def with_chunk(self, name: Hashable, chunk: int | None) -> "Plan":
        return self.with_layout(replace(self.layouts[name], chunk=chunk))

    def on_one_device(self) -> "Plan":
        return Plan({name: layout.on_one_device() for name, layout in self.layouts.items()})

    def using_only(self, axes: Collection[Hashable]) -> "Plan":
        """Without the other mesh axes."""
        return replace(self, mesh_shape={a: n for a, n in self.mesh_shape.items() if a in axes})

    def with_mesh_axes_renamed(self, new: Mapping[Hashable, Hashable]) -> "Plan":
        layouts = {
            name: replace(layout, mesh_axes=tuple(new[axis] for axis in layout.mesh_axes))
            for name, layout in self.layouts.items()
        }
        return Plan(layouts, {new[axis]: size for axis, size in self.mesh_shape.items()})


def make_plan(layouts: Sequence[Layout], mesh_shape: Mapping[Hashable, int], nested: bool) -> Plan:
    """Besides the user's names, a plan binds each mesh axis for the maps nested in the body."""
    reach = {axis: MeshAxis(axis) if nested else axis for axis in mesh_shape}
    for_inner = [Layout(MeshAxis(axis), n, (reach[axis],), n) for axis, n in mesh_shape.items()]
    return Plan(
        {layout.name: layout for layout in (*layouts, *for_inner)},
        {reach[axis]: size for axis, size in mesh_shape.items()},
    )
