"""A jaxpr with what the analysis has found out about it, and the record for one primitive."""

import enum
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jax.extend import source_info_util
from jax.extend.core import ClosedJaxpr, JaxprEqn

from ..stage1_plan.layouts import NO_NAMES, Names

#: A constant above this size is worth passing as an argument.
LARGE_BYTES = 1 << 10


class Trait(enum.IntFlag):
    """What an equation does, itself or at any depth inside."""

    NONE = 0
    #: Speaks of a named axis, ours or not.
    NAMES = enum.auto()
    #: Makes rows wait for one another, so that all of them must reach it.
    COMMUNICATES = enum.auto()
    SIDE_EFFECT = enum.auto()
    CONSTRAINT = enum.auto()
    CUSTOM_JVP = enum.auto()
    CUSTOM_VJP = enum.auto()
    LARGE_CONSTANT = enum.auto()
    #: Draws from XLA's own generator, for which vmap uses the first row's key alone.
    RBG = enum.auto()
    #: Has the mesh of a closed-over array in its types, which would clash with shard_map's.
    MESH_TYPED = enum.auto()
    #: Has rules that JAX will run later and that we cannot see.
    HIDDEN_RULES = enum.auto()


CUSTOM_RULES = Trait.CUSTOM_JVP | Trait.CUSTOM_VJP


@dataclass(frozen=True)
class PrimitiveRule:
    """All that the lowering knows about one primitive. `primitives.RULES` holds these."""

    #: From the Analysis and an equation to the names that each result varies over.
    varies: Callable[[Any, "AnnotatedEqn"], Sequence[Names]]
    #: From the LoweringContext, an equation and its operands to its results.
    rewrite: Callable[[Any, "AnnotatedEqn", list[Any]], list[Any]]
    #: Whether it moves data between the rows of the axes that it names.
    communicates: bool = False
    #: The custom derivative rules that it carries, or whatever else always holds for it.
    traits: Trait = Trait.NONE
    #: Whether the jaxprs in it cannot be given further operands, such as a loop's position.
    is_sealed: bool = False


@dataclass(eq=False, slots=True)
class AnnotatedEqn:
    """An equation, with the names that its operands and results vary over."""

    eqn: JaxprEqn
    name: str
    rule: PrimitiveRule
    in_names: Sequence[Names]
    out_names: Sequence[Names] = ()
    inner: Sequence["AnnotatedJaxpr"] = ()
    traits: int = 0
    #: Our names that it mentions, and those of them across which it moves data.
    mentions: Names = NO_NAMES
    crosses: Names = NO_NAMES
    #: For a sum over names: by operand, the matrix product that can be summed as it is made.
    products: "dict[int, Product] | None" = None
    #: For a custom call: the `derivatives.Outlook`, once it has been asked for.
    outlook: Any = None

    @property
    def axes(self) -> tuple[Hashable, ...]:
        """The axes of a collective, with any positional ones."""
        axes = self.eqn.params["axes" if "axes" in self.eqn.params else "axis_name"]
        return tuple(axes) if isinstance(axes, tuple | list) else (axes,)

    @property
    def where(self) -> str:
        """The primitive and its line of source, for messages."""
        return f"`{self.name}` at {source_info_util.summarize(self.eqn.source_info)}"


class Product(NamedTuple):
    op: AnnotatedEqn
    #: A transpose may stand between it and the sum, as in the gradient of a weight.
    transpose: AnnotatedEqn | None
    #: The summed names that both factors vary over.
    contracted: Names = NO_NAMES


@dataclass(eq=False)
class AnnotatedJaxpr:
    jaxpr: ClosedJaxpr
    in_names: Sequence[Names]
    out_names: Sequence[Names] = ()
    ops: list[AnnotatedEqn] = field(default_factory=list)
    traits: int = 0
    mentions: Names = NO_NAMES
    crosses: Names = NO_NAMES


def walk(ops: Iterable[AnnotatedEqn]) -> Iterator[AnnotatedEqn]:
    """Every equation, at any depth."""
    for op in ops:
        yield op
        for body in op.inner:
            yield from walk(body.ops)
