"""What pmap and soft_pmap share: one name, whose rows lie along one dimension of each value."""

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from ..lowering.stage1_plan.specs import AxisSpec
from .call import Call
from .trees import Prefix


def parse_dimensions(axes: Any, title: str) -> Prefix:
    """A pytree of dimension numbers and Nones. `title` is such as "pmap's in_axes"."""

    def dimension(path: Any, dim: Any) -> int:
        if not hasattr(dim, "__index__"):
            raise _BadAxes(
                f"{title}{jax.tree_util.keystr(path)} is {dim!r}, but it must be an integer axis, "
                "or None."
            )
        return operator.index(dim)

    return Prefix.of(jax.tree_util.tree_map_with_path(dimension, axes), title)


class _BadAxes(ValueError, TypeError):
    pass


@dataclass(frozen=True)
class _Unnamed:
    depth: int

    def __repr__(self) -> str:
        return "<rows>"


def is_unnamed(name: Hashable) -> bool:
    return isinstance(name, _Unnamed)


def name_of_rows(axis_name: Hashable | None, call: Call) -> Hashable:
    """The user's name, or else one that no enclosing map has."""
    return _Unnamed(len(call.scopes)) if axis_name is None else axis_name


def specs_along(dims: Sequence[int | None], name: Hashable) -> list[AxisSpec]:
    return [AxisSpec() if dim is None else AxisSpec(((dim, name),)) for dim in dims]


def measure(call: Call, in_axes: Prefix) -> tuple[list[int | None], int]:
    """The mapped dimension of each leaf, and their common size. Keywords are mapped on 0."""
    avals = call.avals()
    count = len([slot for slot in call.arguments.dynamic_slots if isinstance(slot, int)])
    dims = in_axes.over(jax.tree_util.treedef_tuple(call.tree.children()[:count]), "arguments")
    dims += [0] * (len(avals) - len(dims))
    first_of_size: dict[int, int] = {}
    for leaf, (dim, aval) in enumerate(zip(dims, avals)):
        if dim is None:
            continue
        if not -aval.ndim <= dim < aval.ndim:
            raise ValueError(
                f"{call.title} was asked to map dimension {dim} of {call.path(leaf)}, but that "
                f"has shape {aval.shape}. To pass an argument whole, give None in in_axes."
            )
        dims[leaf] = dim % aval.ndim
        first_of_size.setdefault(aval.shape[dim], leaf)
    if not first_of_size:
        raise ValueError(f"{call.title} has nothing to map: in_axes maps no array.")
    if len(first_of_size) > 1:
        found = ", ".join(f"{call.path(leaf)} has {n}" for n, leaf in first_of_size.items())
        raise ValueError(
            f"{call.title} needs the same axis size in each mapped argument, but {found}. To pass "
            "an argument whole, give None in in_axes."
        )
    return dims, next(iter(first_of_size))
