"""The custom rules that a derivative from outside the map runs. JAX traces those only then."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from .... import _jax
from ...._errors import UnsupportedPrimitiveError, listed
from ..jaxprs import is_inexact, struct, struct_of
from ..stage1_plan.layouts import NO_NAMES, Names
from .analysis import Analysis
from .annotated import CUSTOM_RULES, AnnotatedEqn, AnnotatedJaxpr, Trait, walk

#: How many derivatives ahead we look. The rewriting refuses what only a later one would need.
_FORESEEN_ORDER = 2


def annotate_jvp(analysis: Analysis, op: AnnotatedEqn, moved: Sequence[int]) -> AnnotatedJaxpr:
    """From the operands and the tangents of `moved`, to the results and their float tangents."""

    def original(args: list[Any], tangents: list[Any]) -> Any:
        function = of_some(lambda args: _jax.bind(op.eqn, args), args, moved)
        results, tangents = jax.jvp(function, [args[i] for i in moved], tangents)
        return results, [tangent for x, tangent in zip(results, tangents) if is_inexact(x)]

    avals = [struct(atom.aval) for atom in op.eqn.invars]
    jaxpr, _ = analysis.trace(original, (avals, [avals[i] for i in moved]))
    rule = analysis.afresh().annotate(jaxpr, [*op.in_names, *(op.in_names[i] for i in moved)])
    _require_no_wider(op, rule.out_names, [*op.out_names, *float_result_names(op)])
    return rule


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class AnnotatedVjp:
    """A custom_vjp's two rules, for the gradient by the operands in `moved`."""

    moved: Sequence[int]
    #: From the operands to the results and the residuals.
    forward: AnnotatedJaxpr
    #: From the residuals and the cotangents of float results to the cotangents of `moved`.
    backward: AnnotatedJaxpr


def annotate_vjp(analysis: Analysis, op: AnnotatedEqn, moved: Sequence[int]) -> AnnotatedVjp:
    def forward(args: list[Any]) -> Any:
        function = of_some(lambda args: _jax.bind(op.eqn, args), args, moved)
        return _jax.native_vjp(function, *(args[i] for i in moved))

    analysis, count = analysis.afresh(), len(op.out_names)
    jaxpr, tree = analysis.trace(forward, ([struct(atom.aval) for atom in op.eqn.invars],))
    first = analysis.annotate(jaxpr, op.in_names)
    _require_no_wider(op, first.out_names, op.out_names)
    results, residuals = jaxpr.out_avals[:count], jaxpr.out_avals[count:]

    def backward(residuals: list[Any], cotangents: list[Any]) -> Any:
        pull_back = tree.children()[1].unflatten(residuals)
        return pull_back(with_float0(results, cotangents))

    avals = list(map(struct, residuals)), [struct(x) for x in results if is_inexact(x)]
    jaxpr, _ = analysis.trace(backward, avals)
    second = analysis.annotate(jaxpr, [*first.out_names[count:], *float_result_names(op)])
    return AnnotatedVjp(moved, first, second)


def of_some(
    function: Callable[[list[Any]], Any], args: Sequence[Any], moved: Sequence[int]
) -> Callable[..., Any]:
    """A function of a list of arguments, as a function of those in `moved`."""

    def restricted(*values: Any) -> Any:
        changed = dict(zip(moved, values))
        return function([changed.get(i, arg) for i, arg in enumerate(args)])

    return restricted


def with_float0(results: Sequence[Any], float_tangents: Iterable[Any]) -> list[Any]:
    """A tangent for each result, given those of the results that are floats."""
    given = iter(float_tangents)
    return [
        next(given) if is_inexact(x) else np.zeros(struct_of(x).shape, jax.dtypes.float0)
        for x in results
    ]


def float_result_names(op: AnnotatedEqn) -> list[Names]:
    return [names for names, var in zip(op.out_names, op.eqn.outvars) if is_inexact(var.aval)]


def _require_no_wider(op: AnnotatedEqn, in_rule: Sequence[Names], in_call: Sequence[Names]) -> None:
    """What follows the call has been rewritten for the names that the function itself gives."""
    for by_rule, by_function in zip(in_rule, in_call):
        if extra := by_rule - by_function:
            raise UnsupportedPrimitiveError(
                f"The derivative rule of {op.where} gives a result that varies over "
                f"{listed(extra)}, but the function's own result does not. Make them agree."
            )


@dataclass(frozen=True)
class Outlook:
    """What derivatives from outside would add to some equations."""

    traits: int = 0
    #: The names of which a rule needs all rows at once, so that they cannot be looped.
    needed_whole: Names = NO_NAMES
    #: The names whose rows share an operand or a result of a custom_vjp.
    shared: Names = NO_NAMES
    #: The names that the rules use.
    mentions: Names = NO_NAMES

    def __or__(self, other: "Outlook") -> "Outlook":
        return Outlook(
            self.traits | other.traits,
            self.needed_whole | other.needed_whole,
            self.shared | other.shared,
            self.mentions | other.mentions,
        )


def look_ahead(
    analysis: Analysis, ops: Iterable[AnnotatedEqn], order: int = _FORESEEN_ORDER
) -> Outlook:
    outlook = Outlook()
    for op in walk(op for op in ops if op.traits & CUSTOM_RULES):
        if order and op.rule.traits & CUSTOM_RULES:
            op.outlook = op.outlook or _outlook_of_call(analysis, op, order)
            outlook |= op.outlook
    return outlook


def _outlook_of_call(analysis: Analysis, op: AnnotatedEqn, order: int) -> Outlook:
    """For a derivative by every float operand."""
    everything = frozenset(analysis.plan.layouts)
    floats = [i for i, atom in enumerate(op.eqn.invars) if is_inexact(atom.aval)]
    moved = [i for i in floats if i >= op.eqn.params.get("num_consts", 0)]
    outlook = Outlook()
    try:
        if Trait.CUSTOM_JVP in op.rule.traits:
            rules = [annotate_jvp(analysis, op, moved)]
        else:
            vjp = annotate_vjp(analysis, op, moved)
            rules = [vjp.forward, vjp.backward]
            # A rule need not be linear, so it must see a shared result's whole cotangent.
            in_results = everything.intersection(*float_result_names(op))
            in_all = in_results.intersection(*(op.in_names[i] for i in moved))
            outlook = Outlook(0, everything - in_results, everything - in_all)
    except Exception:  # the user's rule may never be needed, so it must not fail the call
        return Outlook(Trait.COMMUNICATES, everything, everything)
    for rule in rules:
        outlook |= Outlook(rule.traits, names_that_cannot_loop(rule), mentions=rule.mentions)
        outlook |= look_ahead(analysis, rule.ops, order - 1)
    return outlook


def names_that_cannot_loop(body: AnnotatedJaxpr) -> Names:
    """Those that a collective crosses, or whose index is asked for where no loop's can reach."""
    if not body.mentions:
        return NO_NAMES
    return body.crosses.union(*(op.mentions for op in walk(body.ops) if is_sealed(op)))


def is_sealed(op: AnnotatedEqn) -> bool:
    """`lax.platform_dependent` is a cond that `lax.switch` cannot rebuild."""
    return op.rule.is_sealed or bool(op.eqn.params.get("branches_platforms"))
