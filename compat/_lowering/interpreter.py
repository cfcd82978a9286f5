"""Replays a traced body for one row, rewriting what depends on the layout."""

from collections.abc import Iterable, Sequence
from typing import Any

from jax.custom_batching import sequential_vmap

from .. import _seam
from . import collectives, control_flow, custom_rules
from .callbacks import debug_callback
from .flow import Flow, Step, Trait
from .jaxprs import read
from .position import Position

#: What a named map rewrites. Custom rules matter only to a caller that may differentiate it.
IN_ANY_MAP = int(
    Trait.NAMES
    | Trait.CONSTRAINT
    | Trait.CALLBACK
    | Trait.RBG
    | Trait.MESH_TYPED
    | Trait.OUTER_COLLECTIVE
)
UNDER_TRANSFORMS = int(IN_ANY_MAP | Trait.CUSTOM_JVP | Trait.CUSTOM_VJP)

_HOLDERS = {
    "closed_call": control_flow.call,
    "cond": control_flow.cond,
    "custom_linear_solve": control_flow.opaque,
    "jit": control_flow.call,
    "remat2": control_flow.remat,
    "scan": control_flow.scan,
    "while": control_flow.while_loop,
}
_CUSTOM = {
    "custom_jvp_call": (Trait.CUSTOM_JVP, custom_rules.custom_jvp),
    "custom_vjp_call": (Trait.CUSTOM_VJP, custom_rules.custom_vjp),
}


def evaluate(at: Position, flow: Flow, args: Sequence[Any]) -> list[Any]:
    jaxpr = flow.jaxpr.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*flow.jaxpr.consts, *args], strict=True))
    run_steps(at, flow.steps, values)
    return read(values, jaxpr.outvars)


def run_steps(at: Position, steps: Iterable[Step], values: dict[Any, Any]) -> None:
    """Add the results of `steps` to `values`."""
    for step in steps:
        results = collectives.contract(at, step, values) if step.products else None
        if results is None:
            results = _apply(at, step, read(values, step.eqn.invars))
        values.update(zip(step.eqn.outvars, results))


def _apply(at: Position, step: Step, operands: list[Any]) -> list[Any]:
    if not step.traits & at.rewrites:
        return _seam.bind(step.eqn, operands)
    if step.kind in collectives.KINDS:
        ours = step.traits & Trait.NAMES
        return collectives.rewrite(at, step, operands) if ours else _seam.bind(step.eqn, operands)
    if step.kind == "sharding_constraint":
        return operands
    if step.kind == "debug_callback":
        return debug_callback(at, step, operands)
    if step.traits & Trait.RBG and not step.inner:
        return sequential_vmap(lambda *row: _seam.bind(step.eqn, row))(*operands)
    if step.kind in _CUSTOM:
        trait, rule = _CUSTOM[step.kind]
        if at.rewrites & trait:
            return rule(evaluate, at, step, operands)
        if not at.rewrites & Trait.NAMES:  # only lifting constants: the rule must survive
            return _seam.bind(step.eqn, operands)
        return evaluate(at, step.inner[0], operands)
    if step.traits & at.rewrites == Trait.MESH_TYPED and step.kind not in _HOLDERS:
        stale = step.eqn.params.keys() & {"sharding", "out_sharding"}
        return _seam.bind(step.eqn, operands, **dict.fromkeys(stale))
    return _HOLDERS.get(step.kind, control_flow.opaque)(evaluate, at, step, operands)
