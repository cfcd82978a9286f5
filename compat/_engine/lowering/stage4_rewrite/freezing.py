"""Keeps a gradient from passing through the rows that it must not reach.

A padding row starts the backward pass with a cotangent of zero, but an infinite slope turns that
into NaN. So the cotangent is zeroed again wherever it would leave the row: toward a shared value, a
collective, or the edge of an inner jaxpr.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal, Primitive
from jax.interpreters import ad, mlir

from .... import _jax
from ..jaxprs import is_inexact, nbytes
from ..stage1_plan.layouts import Names
from ..stage2_analyse.annotated import AnnotatedEqn
from .context import LoweringContext

#: The identity. Unlike `stop_gradient` it can be transposed, so it also suits a rule's tangents.
_freeze_p = Primitive("compat_freeze")


def frozen_unless(wanted: Any, x: Any) -> Any:
    """`x`, with no derivative for the rows that are not `wanted`."""
    if not is_inexact(x):
        return x
    return _freeze_p.bind(jnp.asarray(x), jnp.broadcast_to(wanted, jnp.shape(x)))


def freeze_padding(context: LoweringContext, values: Any, names: Sequence[Names]) -> list[Any]:
    """Freeze the padding rows of those values that have rows."""
    layout = context.frozen_padding
    if layout is None:
        return list(values)
    is_real = context.padded_index(layout) < layout.size
    return [frozen_unless(is_real, x) if layout.name in n else x for x, n in zip(values, names)]


def guard_operands(context: LoweringContext, op: AnnotatedEqn, operands: list[Any]) -> list[Any]:
    """Give each row a frozen copy of a shared operand, unless that is larger than the result."""
    if op.inner or op.crosses or not (shared := _shared_floats(context, op)):
        return operands
    result_bytes = nbytes(op.eqn.outvars[0].aval)
    small = [i for i in shared if nbytes(op.eqn.invars[i].aval) <= result_bytes]
    names = [op.out_names[0] if i in small else frozenset() for i in range(len(operands))]
    return freeze_padding(context, operands, names)


def guard_results(context: LoweringContext, op: AnnotatedEqn, results: list[Any]) -> list[Any]:
    if op.inner or op.crosses or _shared_floats(context, op):
        return freeze_padding(context, results, op.out_names)
    return results


def _shared_floats(context: LoweringContext, op: AnnotatedEqn) -> list[int]:
    """The positions of the operands that all rows share, if each row has its own results."""
    layout = context.frozen_padding
    if layout is None or not op.out_names or any(layout.name not in n for n in op.out_names):
        return []
    return [
        i
        for i, (atom, names) in enumerate(zip(op.eqn.invars, op.in_names))
        if layout.name not in names and not isinstance(atom, Literal) and _is_float(atom.aval)
    ]


def _is_float(aval: Any) -> bool:
    return type(aval) is _jax.ShapedArray and is_inexact(aval)


def _only_wanted(derivative: Any, wanted: Any) -> Any:
    return lax.select(wanted, derivative, lax.full_like(derivative, 0))


def _transpose(cotangent: Any, x: Any, wanted: Any) -> list[Any]:
    return [_only_wanted(ad.instantiate_zeros(cotangent), wanted), None]


def _batch(axis: Any, operands: Any, dims: Any) -> Any:
    if all(dim is None for dim in dims):
        return _freeze_p.bind(*operands), None
    by_row = [
        lax.broadcast(x, [axis.size]) if dim is None else jnp.moveaxis(x, dim, 0)
        for x, dim in zip(operands, dims)
    ]
    return _freeze_p.bind(*by_row), 0


_freeze_p.def_impl(lambda x, wanted: x)
_freeze_p.def_abstract_eval(lambda x, wanted: x)
mlir.register_lowering(_freeze_p, lambda context, x, wanted: [x])
ad.defjvp(_freeze_p, lambda tangent, x, wanted: _only_wanted(tangent, wanted), None)
ad.primitive_transposes[_freeze_p] = _transpose
_jax.register_axis_aware_batcher(_freeze_p, _batch)
