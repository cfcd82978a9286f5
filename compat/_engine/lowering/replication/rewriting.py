"""Replays an analysed body, for the sake of a gradient that may be taken from outside."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import ClosedJaxpr

from .... import _jax
from ...._errors import UnsupportedPrimitiveError
from ..jaxprs import read
from ..stage1_plan.layouts import Names, union
from ..stage2_analyse.analysis import Analysis
from ..stage2_analyse.annotated import CUSTOM_RULES, AnnotatedEqn, AnnotatedJaxpr, Trait
from ..stage2_analyse.variation import split_while
from ..transfer import Transfer


@dataclass(frozen=True)
class Replay:
    """JAX's shard_map has two ways to carry the cotangent of a replicated value.

    With its check on, every device holds all of it, as in the old releases. That takes the fewest
    collectives, but each value's type has to say what it varies over. With the check off, each
    device holds a part. Only a custom_vjp rule can tell the difference.
    """

    analysis: Analysis
    is_typed: bool
    _retraced: dict[Any, ClosedJaxpr] = field(default_factory=dict)

    def afresh(self) -> "Replay":
        """For a rule, which outlives the trace."""
        return Replay(self.analysis.afresh(), self.is_typed)

    def in_order(self, names: Names) -> tuple[Hashable, ...]:
        return tuple(layout.name for layout in self.analysis.plan.ordered(names))

    def widen(self, values: Sequence[Any], names: Sequence[Names]) -> list[Any]:
        """The values, with types that vary over these axes."""
        if not self.is_typed:
            return list(values)
        pairs = zip(values, names, strict=True)
        return [_jax.vary(x, self.in_order(axes)) if axes else x for x, axes in pairs]

    def evaluate(
        self, body: AnnotatedJaxpr, args: Sequence[Any], out_names: Sequence[Names] | None = None
    ) -> list[Any]:
        jaxpr = body.jaxpr.jaxpr
        args = self.widen(args, body.in_names)
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*body.jaxpr.consts, *args]))
        for op in body.ops:
            operands = read(values, op.eqn.invars)
            if self.is_typed or op.traits & (CUSTOM_RULES | Trait.COMMUNICATES):
                results = self.widen(op.rule.rewrite(self, op, operands), op.out_names)
            else:
                results = _jax.bind(op.eqn, operands)
            values.update(zip(op.eqn.outvars, results))
        return self.widen(read(values, jaxpr.outvars), out_names or body.out_names)

    def retrace(self, body: AnnotatedJaxpr, out_names: Sequence[Names]) -> ClosedJaxpr:
        """A function that is called many times is traced, and so lowered, once."""
        key = body, *out_names
        if key not in self._retraced:
            avals = body.jaxpr.in_avals
            if self.is_typed:
                avals = list(map(_jax.with_varying_axes, avals, body.in_names))
            traced = jax.make_jaxpr(lambda *args: self.evaluate(body, args, out_names))(*avals)
            self._retraced[key] = traced
        return self._retraced[key]


def as_it_is(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    return _jax.bind(op.eqn, operands)


def arithmetic(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    operands = replay.widen(operands, [union(op.in_names)] * len(operands))
    is_constraint = op.name == "sharding_constraint"
    changes = {} if is_constraint else _jax.shardings_in_this_mesh(op.eqn.params)
    return _jax.bind(op.eqn, operands, **changes)


def reshard(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """JAX gives the gradient by a closed-over array that array's mesh, in which nothing varies."""
    leaves_our_mesh = op.eqn.params["dst_sharding"].mesh != _jax.abstract_mesh()
    return operands if replay.is_typed and leaves_our_mesh else as_it_is(replay, op, operands)


def collective(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    return _jax.bind(op.eqn, _as_varying(replay, op, operands))


def reduction(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if not (replay.is_typed and op.name == "psum"):
        return collective(replay, op, operands)
    # Typed, it is another primitive, whose transpose does not communicate.
    positions = tuple(axis for axis in op.axes if isinstance(axis, int))
    names = tuple(axis for axis in op.axes if axis not in positions)
    operands = _as_varying(replay, op, operands)
    return lax.psum([jnp.sum(x, positions, x.dtype) if positions else x for x in operands], names)


def transfer(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Its own transpose was for gradients inside the body, and those have been taken."""
    is_sum = op.eqn.params["kind"] is Transfer.SUM
    return lax.psum(_as_varying(replay, op, operands), op.axes) if is_sum else operands


def _as_varying(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    return replay.widen(operands, [op.mentions] * len(operands))


# Equations that hold jaxprs


def inlined(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    return replay.evaluate(op.inner[0], operands)


def call(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    if "jaxpr" not in op.eqn.params:
        return inlined(replay, op, operands)
    traced = replay.retrace(op.inner[0], op.out_names)
    if op.name == "jit":
        return _jax.bind(op.eqn, operands, jaxpr=traced)
    return _jax.bind(op.eqn, operands, jaxpr=_without_constants(traced, op))


def _without_constants(traced: ClosedJaxpr, op: AnnotatedEqn) -> Any:
    if traced.consts:
        raise UnsupportedPrimitiveError(
            f"{op.where} holds a call with array constants. Pass them to it as arguments."
        )
    return traced.jaxpr


def cond(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """The operands vary with the index, so that no sum of gradients stands inside a branch."""
    operands = replay.widen(operands, [op.in_names[0], *op.inner[0].in_names])
    branches = tuple(replay.retrace(branch, op.out_names) for branch in op.inner)
    return _jax.bind(op.eqn, operands, branches=branches)


def scan(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    (body,) = op.inner
    operands = replay.widen(operands, body.in_names)
    return _jax.bind(op.eqn, operands, jaxpr=replay.retrace(body, op.out_names))


def while_loop(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    test, body = op.inner
    test_consts, _, _ = split_while(op.eqn, op.in_names)
    return _jax.bind(
        op.eqn,
        replay.widen(operands, [*test_consts, *body.in_names]),
        cond_jaxpr=replay.retrace(test, test.out_names),
        body_jaxpr=replay.retrace(body, op.out_names),
    )


def linear_solve(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """All that goes into its functions and comes out of them varies alike."""
    names, given = op.out_names[0], op.eqn.params["jaxprs"]
    traced = (replay.retrace(body, [names] * len(body.out_names)) for body in op.inner)
    jaxprs = given._make(None if jaxpr is None else next(traced) for jaxpr in given)
    return _jax.bind(op.eqn, replay.widen(operands, [names] * len(operands)), jaxprs=jaxprs)


def nested_map(replay: Replay, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """No old release could check a body that holds a shard_map, so there is no old gradient."""
    if op.traits & Trait.CUSTOM_VJP:
        raise UnsupportedPrimitiveError(
            f"{op.where} holds a custom_vjp, and is nested in a shard_map with check_rep=True. "
            "Pass check_rep=False to the outer one, as old releases required."
        )
    return _jax.bind(op.eqn, operands)
