"""Closed-over arrays, which would be compiled into the program unless passed as arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr

from .. import _seam
from .flow import LARGE_BYTES, NO_NAMES, Analysis, Trait
from .interpreter import evaluate
from .jaxprs import inner_jaxprs, nbytes, struct
from .plan import Plan
from .position import Position
from .tracing import Scope, trace

#: Below this total, compiling constants in is cheaper than passing them on every call.
_WORTH_LIFTING_BYTES = 1 << 18


@dataclass(frozen=True, eq=False)
class Constants:
    """A body's constants: those that stay in the program, and those lifted out of it."""

    lifted: list[Any]
    #: For each constant, its index in `lifted`, or None and its value.
    _slots: list[tuple[int | None, Any]]

    @classmethod
    def of(cls, jaxpr: ClosedJaxpr) -> "Constants":
        consts = [_seam.unwrap_constant(const) for const in jaxpr.consts]
        heavy = sum(nbytes(var.aval) for var in jaxpr.jaxpr.constvars) > _WORTH_LIFTING_BYTES
        lifted: list[Any] = []
        index_of: dict[int, int] = {}
        slots: list[tuple[int | None, Any]] = []
        for var, const, boxed in zip(jaxpr.jaxpr.constvars, consts, jaxpr.consts):
            if _is_traced_or_sharded(const) or (heavy and nbytes(var.aval) > LARGE_BYTES):
                if index_of.setdefault(id(const), len(lifted)) == len(lifted):
                    lifted.append(const)
                slots.append((index_of[id(const)], None))
            else:
                slots.append((None, boxed))
        return cls(lifted, slots)

    @property
    def are_traced(self) -> bool:
        return any(isinstance(const, _seam.Tracer) for const in self.lifted)

    def merge(self, lifted: Sequence[Any]) -> list[Any]:
        """All the constants, given stand-ins for the lifted ones."""
        return [const if index is None else lifted[index] for index, const in self._slots]


def surface_constants(jaxpr: ClosedJaxpr, scopes: tuple[Scope, ...]) -> ClosedJaxpr:
    """Inline the inner jits that keep large constants to themselves."""
    if _buried_bytes(jaxpr.jaxpr, set()) <= _WORTH_LIFTING_BYTES:
        return jaxpr
    flow = Analysis(Plan()).flow(jaxpr, [NO_NAMES] * len(jaxpr.in_avals))
    at = Position(Plan(), Trait.LARGE_CONSTANT)
    return trace(lambda *args: evaluate(at, flow, args), map(struct, jaxpr.in_avals), scopes)[0]


def _buried_bytes(jaxpr: Any, seen: set[int]) -> int:
    total = 0
    for eqn in jaxpr.eqns:
        for inner in inner_jaxprs(eqn):
            if id(inner) not in seen:
                seen.add(id(inner))
                opened = getattr(inner, "jaxpr", inner)
                total += sum(nbytes(var.aval) for var in opened.constvars)
                total += _buried_bytes(opened, seen)
    return total


def _is_traced_or_sharded(const: Any) -> bool:
    if isinstance(const, _seam.Tracer):
        return True
    return isinstance(const, jax.Array) and len(const.sharding.device_set) > 1
