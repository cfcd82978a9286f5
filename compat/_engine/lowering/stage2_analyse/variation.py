"""How values vary through each kind of primitive: the `varies` of the records in `primitives`.

Each function gives the names of an equation's results, and annotates any jaxprs inside it.
"""

import math
from collections.abc import Sequence
from typing import Any

from jax.extend.core import JaxprEqn
from jax.sharding import Sharding

from .... import _jax
from ...._errors import JAXTypeError
from ..jaxprs import close, inner_jaxprs, struct
from ..stage1_plan.layouts import NO_NAMES, MeshAxis, Names, union
from ..transfer import Transfer
from .analysis import Analysis
from .annotated import AnnotatedEqn, Trait


def with_any_operand(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    """Any result may depend on any operand, and on whatever inner jaxprs bring in."""
    names = union(op.in_names)
    jaxprs = list(inner_jaxprs(op.eqn))
    while jaxprs:
        op.inner = [analysis.annotate(j, [names] * len(close(j).in_avals)) for j in jaxprs]
        widened = union([names, *(out for body in op.inner for out in body.out_names)])
        if widened == names:
            break
        names = widened
    return [names] * len(op.eqn.outvars)


def like_each_operand(analysis: Analysis, op: AnnotatedEqn) -> Sequence[Names]:
    return op.in_names


def over_every_name(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    """For what the host answers, and for a reference, to which anything may be written."""
    return [rows_that_run(analysis, op)] * len(op.eqn.outvars)


def rows_that_run(analysis: Analysis, op: AnnotatedEqn) -> Names:
    """The names for each of whose rows a side effect happens: all that can meet its operands."""
    names = union(op.in_names)
    for layout in analysis.plan.logical:
        if not analysis.plan.clash(names | {layout.name}):
            names |= {layout.name}
    return names


def random_bits(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    if _jax.draws_rbg_bits(op.eqn):
        op.traits |= Trait.RBG
    return with_any_operand(analysis, op)


# Collectives


def axis_index(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    return [op.mentions]


def rows_differ(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    return [operand | op.mentions for operand in op.in_names]


def ppermute(analysis: Analysis, op: AnnotatedEqn) -> Sequence[Names]:
    """What all rows share stays shared, unless some row receives nothing and gets zeros."""
    layouts = analysis.plan.own(op.axes)
    is_ours = len(layouts) == len(op.axes)
    is_total = len(op.eqn.params["perm"]) == math.prod(layout.size for layout in layouts)
    if is_ours and is_total and not op.mentions & union(op.in_names):
        return op.in_names
    return rows_differ(analysis, op)


def rows_agree(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    if op.eqn.params.get("axis_index_groups"):
        return rows_differ(analysis, op)
    return [operand - op.mentions for operand in op.in_names]


def transfer(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    kind, operand = op.eqn.params["kind"], op.in_names[0]
    if kind is Transfer.REDUCE_TO:
        op.crosses = (op.mentions & operand) - op.in_names[1]
    elif kind is not Transfer.SUM:  # the identity, until it is transposed inside the body
        op.crosses = NO_NAMES
        op.traits &= ~Trait.COMMUNICATES
    if kind is Transfer.CLAIM:
        _require_free(analysis, operand, op.mentions)
        op.mentions = NO_NAMES
    return [operand - op.crosses]


def _require_free(analysis: Analysis, operand: Names, claimed: Names) -> None:
    for axis in analysis.plan.ordered(claimed):
        if clash := analysis.plan.clash(operand - claimed | {axis.name}):
            assert isinstance(axis.name, MeshAxis)
            raise JAXTypeError(
                f"A PartitionSpec inside xmap uses the mesh axis {axis.name.name!r}, but the "
                f"value has the named axis {clash[0]!r}, which axis_resources assigns to that "
                "mesh axis. Remove the mesh axis from the spec."
            )


# Equations that hold jaxprs


def call(analysis: Analysis, op: AnnotatedEqn) -> Sequence[Names]:
    jaxpr = next(inner_jaxprs(op.eqn), None)
    if jaxpr is None:
        operands = [struct(atom.aval) for atom in op.eqn.invars]
        jaxpr, _ = analysis.trace(lambda *args: _jax.expand(op.eqn, args), operands)
    op.inner = [analysis.annotate(jaxpr, op.in_names)]
    params = op.eqn.params
    declared = (*params.get("in_shardings", ()), *params.get("out_shardings", ()))
    if any(isinstance(sharding, Sharding) for sharding in declared):
        op.traits |= Trait.CONSTRAINT
    return op.inner[0].out_names


def custom_vjp(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    apart = frozenset(lay.name for lay in analysis.plan.logical if lay.rules_see_one_row)
    op.in_names = [operand | apart for operand in op.in_names]
    return [result | apart for result in call(analysis, op)]


def custom_vmap(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    """Its rule may batch any result."""
    return [union([*op.in_names, *call(analysis, op)])] * len(op.eqn.outvars)


def cond(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    # Where rows disagree on the branch, vmap batches every operand.
    index, *operands = op.in_names
    operands = [names | index for names in operands]
    op.inner = [analysis.annotate(branch, operands) for branch in op.eqn.params["branches"]]
    by_result = zip(*(branch.out_names for branch in op.inner))
    return [union([index, *in_each_branch]) for in_each_branch in by_result]


def scan(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    consts, carry, xs = split_scan(op.eqn, op.in_names)
    while True:
        body = analysis.annotate(op.eqn.params["jaxpr"], [*consts, *carry, *xs])
        widened = [before | after for before, after in zip(carry, body.out_names)]
        if widened == carry:
            break
        carry = widened
    op.inner = [body]
    return [*carry, *body.out_names[len(carry) :]]


def while_loop(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    test_consts, body_consts, carry = split_while(op.eqn, op.in_names)
    while True:
        test = analysis.annotate(op.eqn.params["cond_jaxpr"], [*test_consts, *carry])
        body = analysis.annotate(op.eqn.params["body_jaxpr"], [*body_consts, *carry])
        widened = [old | new | test.out_names[0] for old, new in zip(carry, body.out_names)]
        if widened == carry:
            break
        carry = widened
    op.inner = [test, body]
    return carry


def linear_solve(analysis: Analysis, op: AnnotatedEqn) -> list[Names]:
    """Its functions close over values of their own, which keep their names as under vmap."""
    parts, vector = _jax.linear_solve_parts(op.eqn, op.in_names), union(op.in_names)
    while True:
        op.inner = [
            analysis.annotate(jaxpr, [*consts, *[vector] * (len(jaxpr.in_avals) - len(consts))])
            for jaxpr, consts in parts
        ]
        widened = union([vector, *(names for body in op.inner for names in body.out_names)])
        if widened == vector:
            return [vector] * len(op.eqn.outvars)
        vector = widened


def split_scan(eqn: JaxprEqn, operands: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """The constants, the carry, and the arrays that are scanned over."""
    return _split(operands, *_jax.scan_arity(eqn))


def split_while(eqn: JaxprEqn, operands: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    """The constants of the test, those of the body, and the carry."""
    return _split(operands, eqn.params["cond_nconsts"], eqn.params["body_nconsts"])


def _split(items: Sequence[Any], first: int, second: int) -> tuple[list[Any], list[Any], list[Any]]:
    end = first + second
    return list(items[:first]), list(items[first:end]), list(items[end:])
