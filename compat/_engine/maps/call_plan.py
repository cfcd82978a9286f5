"""What a call will do, as plain data: no function, jaxpr or array."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
from jax.sharding import Mesh, Sharding
from jax.tree_util import PyTreeDef

from ..lowering.stage1_plan.layouts import Labels, Plan

_PASSING_THROUGH = (__name__.partition(".")[0], "jax", "contextlib", "functools")


class Site(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    @classmethod
    def here(cls) -> "Site":
        """The innermost line that is neither ours nor JAX's."""
        frame = sys._getframe(1)
        while frame.f_back and _package_of(frame.f_globals) in _PASSING_THROUGH:
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def _package_of(module_globals: dict[str, object]) -> str:
    return str(module_globals.get("__name__")).partition(".")[0]


class Leaves(NamedTuple):
    """The arguments or the results, leaf by leaf."""

    tree: PyTreeDef
    #: Global shapes.
    avals: Sequence[jax.ShapeDtypeStruct]
    #: None is the compiler's to choose.
    shardings: Sequence[Sharding | None]
    #: The name of each dimension; empty for pjit.
    labels: Sequence[Labels] = ()


class Timing(NamedTuple):
    """One candidate of `chunk_size="measure"`."""

    #: By name.
    blocks: Mapping[Hashable, int]
    seconds: float


@dataclass(frozen=True)
class CallPlan:
    #: Such as "xmap(step)".
    title: str
    function_name: str
    mesh: Mesh | None
    #: How each name is split; None for pjit.
    names: Plan | None
    arguments: Leaves
    results: Leaves
    #: For each leaf of the arguments, whether it is donated.
    donated: Sequence[bool]
    #: The closed-over arrays that are passed as arguments, and where they belong.
    lifted: Sequence[jax.ShapeDtypeStruct]
    lifted_sharding: Sharding | None = None
    keep_unused: bool = False
    #: The text of a VaryingResultWarning.
    warning: str | None = None
    #: The leaves from the host whose rows are padded before they are placed: the dimension, and
    #: its size with the padding. Their shardings are for that shape.
    padded: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    timings: Sequence[Timing] = ()
    #: Many places may share one program, so the dispatcher adds these for the call at hand.
    made_at: Site | None = None
    called_at: Site | None = None

    def placed_shape(self, leaf: int) -> tuple[int, ...]:
        shape = list(self.arguments.avals[leaf].shape)
        if leaf in self.padded:
            dim, size = self.padded[leaf]
            shape[dim] = size
        return tuple(shape)
