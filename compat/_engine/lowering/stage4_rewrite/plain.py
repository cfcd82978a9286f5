"""Rewrites for primitives that neither name an axis nor hold the user's code."""

from typing import Any

from jax.custom_batching import sequential_vmap

from .... import _jax
from ..stage2_analyse.annotated import AnnotatedEqn, Trait
from .context import LoweringContext
from .control_flow import sealed
from .effects import only_for_live_rows


def as_it_is(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if op.traits & Trait.SIDE_EFFECT:
        return only_for_live_rows(context, op, operands)
    if op.inner and op.traits & context.rewrites & ~(Trait.MESH_TYPED | Trait.NAMES):
        return sealed(context, op, operands)
    stale = op.eqn.params.keys() & {"sharding", "out_sharding"}
    changes = dict.fromkeys(stale) if op.traits & Trait.MESH_TYPED else {}
    return _jax.bind(op.eqn, operands, **changes)


def constraint(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """A sharding means nothing on one device's part of a value."""
    return operands


def random_bits(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if op.traits & Trait.RBG:
        return sequential_vmap(lambda *row: _jax.bind(op.eqn, row))(*operands)
    return as_it_is(context, op, operands)
