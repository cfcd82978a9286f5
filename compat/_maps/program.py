"""What a map makes of one signature: a traceable function, and where its values belong."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import Mesh, Sharding
from jax.tree_util import PyTreeDef

from .._lowering.constants import Constants
from .._lowering.named_map import NamedMap
from .request import Arguments, Request, Slot


@dataclass(frozen=True, eq=False)
class Program:
    """Holds neither the user's function nor arguments, so that a cache of these frees both."""

    #: From the lifted constants, the leaves, and whether a transform is applied, to result leaves.
    run: Callable[[Sequence[Any], Sequence[Any], bool], list[Any]]
    constants: Constants
    mesh: Mesh | None
    #: Global shapes. A sharding of None is the compiler's to choose.
    in_avals: Sequence[jax.ShapeDtypeStruct]
    in_shardings: Sequence[Sharding | None]
    out_tree: PyTreeDef
    out_avals: Sequence[jax.ShapeDtypeStruct]
    out_shardings: Sequence[Sharding | None]
    lifted_sharding: Sharding | None = None
    named_map: NamedMap | None = None
    #: The text of a VaryingResultWarning.
    warning: str | None = None
    keep_unused: bool = False


@dataclass(frozen=True)
class Definition:
    """A map's options. Equal definitions of one function share their programs."""

    donated: tuple[Slot, ...]

    kind = "map"

    def split(self, title: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return Arguments.of(args, kwargs)

    def spans_hosts(self, request: Request) -> bool:
        return request.mesh is not None and request.mesh.is_multi_process

    def key(self, request: Request) -> Hashable:
        """What the program depends on besides the types of the arguments."""
        return None

    def build(self, request: Request) -> Program:
        raise NotImplementedError


def require_callable(kind: str, fun: Any) -> None:
    if not callable(fun):
        raise TypeError(f"{kind} takes a function as its first argument, but got {fun!r}.")
