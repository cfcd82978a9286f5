"""Closed-over arrays, which would be compiled into the program unless passed as arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr

from ... import _jax
from .jaxprs import inner_jaxprs, is_placed, nbytes, struct, struct_of
from .primitives import rule_for
from .stage1_plan.layouts import NO_NAMES, Plan
from .stage2_analyse.analysis import Analysis
from .stage2_analyse.annotated import LARGE_BYTES, Trait
from .stage2_analyse.tracing import Scope, trace
from .stage4_rewrite.context import LoweringContext
from .stage4_rewrite.interpreter import evaluate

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
        consts = [_jax.unwrap_constant(const) for const in jaxpr.consts]
        heavy = sum(nbytes(var.aval) for var in jaxpr.jaxpr.constvars) > _WORTH_LIFTING_BYTES
        lifted: list[Any] = []
        index_of: dict[int, int] = {}
        slots: list[tuple[int | None, Any]] = []
        for var, const, boxed in zip(jaxpr.jaxpr.constvars, consts, jaxpr.consts):
            if (
                isinstance(const, _jax.Tracer)
                or is_placed(const)
                or (heavy and nbytes(var.aval) > LARGE_BYTES)
            ):
                if index_of.setdefault(id(const), len(lifted)) == len(lifted):
                    lifted.append(const)
                slots.append((index_of[id(const)], None))
            else:
                slots.append((None, boxed))
        return cls(lifted, slots)

    @property
    def avals(self) -> list[jax.ShapeDtypeStruct]:
        return list(map(struct_of, self.lifted))

    @property
    def are_traced(self) -> bool:
        return any(isinstance(const, _jax.Tracer) for const in self.lifted)

    def merge(self, lifted: Sequence[Any]) -> list[Any]:
        """All the constants, given the values to use for the lifted ones."""
        return [const if index is None else lifted[index] for index, const in self._slots]


def surface_constants(jaxpr: ClosedJaxpr, scopes: tuple[Scope, ...]) -> ClosedJaxpr:
    """Inline the inner jits that keep large or placed constants to themselves."""
    if _buried_bytes(jaxpr.jaxpr, set()) <= _WORTH_LIFTING_BYTES:
        return jaxpr
    analysis = Analysis(Plan(), scopes, rule_for)
    body = analysis.annotate(jaxpr, [NO_NAMES] * len(jaxpr.in_avals))
    context = LoweringContext(Plan(), analysis, Trait.LARGE_CONSTANT)
    avals = map(struct, jaxpr.in_avals)
    return trace(lambda *args: evaluate(context, body, args), avals, scopes)[0]


def _buried_bytes(jaxpr: Any, seen: set[int]) -> int:
    total = 0
    for eqn in jaxpr.eqns:
        for inner in inner_jaxprs(eqn):
            if id(inner) not in seen:
                seen.add(id(inner))
                opened = getattr(inner, "jaxpr", inner)
                total += sum(nbytes(var.aval) for var in opened.constvars)
                if any(map(is_placed, getattr(inner, "consts", ()))):
                    return _WORTH_LIFTING_BYTES + 1
                total += _buried_bytes(opened, seen)
    return total
