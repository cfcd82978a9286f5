"""What sets one map apart from another: its options, and the program it makes of a call."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from ... import _jax
from ..._settings import MESHES_EQUAL_FROM, settings
from ..lowering.constants import Constants
from ..lowering.stage4_rewrite.named_map import NamedMap
from . import hosts
from .call import Arguments, Call, Slot
from .call_plan import CallPlan


@dataclass(frozen=True, eq=False)
class Program:
    """Holds neither the user's function nor arguments, so that a cache of these frees both."""

    plan: CallPlan
    constants: Constants

    def run(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        """The leaves of the results, inside a `jit` that has the plan's shardings."""
        raise NotImplementedError

    def run_transformed(self, lifted: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
        """The same, as part of something that may be batched or differentiated."""
        raise NotImplementedError

    def as_named_map(self) -> NamedMap:
        raise NotImplementedError


@dataclass(frozen=True)
class Definition:
    """A map's options. Equal definitions of one function share their programs."""

    donated: tuple[Slot, ...]

    kind = "map"
    #: Whether its results need a mark to be told from other arrays. See `arrays/results.py`.
    marks_results = False

    def split(self, title: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return Arguments.of(args, kwargs)

    def host_local_leaves(self, call: Call) -> tuple[bool, ...] | None:
        """Which leaves are this process's slice of a value; None where shapes are global."""
        spans_hosts = call.at_top_level and call.mesh is not None and call.mesh.is_multi_process
        return hosts.host_local_leaves(call) if spans_hosts else None

    def key(self, call: Call) -> Hashable:
        """What the program depends on besides the types of the arguments."""
        return None

    def build(self, call: Call) -> Program:
        raise NotImplementedError

    # A body can read Python state, so when it is traced again decides numbers. These say when the
    # old releases did.

    def is_traced_at_every_call(self, call: Call) -> bool:
        """While a jaxpr was being recorded, the body became part of it there and then."""
        return _jax.STAGING in call.traces

    def traced_once_for(self, call: Call) -> Hashable:
        """Calls of one signature that agree in this shared a trace."""
        return frozenset(type(x) for x in call.leaves if isinstance(x, _jax.Tracer))

    def mesh_identity(self, call: Call) -> object:
        """While meshes were compared by identity, a new object here meant a new trace."""
        return call.env.physical_mesh if settings.is_before(MESHES_EQUAL_FROM) else None


def require_callable(kind: str, fun: Any) -> None:
    if not callable(fun):
        raise TypeError(f"{kind} takes a function as its first argument, but got {fun!r}.")
