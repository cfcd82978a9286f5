"""Our one primitive: linear steps that JAX's collectives cannot express.

It lives only in the traced body of a map, whose interpreter replaces it. What sets its kinds
apart from `psum` and the identity is how a gradient taken *inside* that body passes through.
"""

import enum
from collections.abc import Hashable, Sequence
from typing import Any

from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir

from ... import _jax


class Transfer(enum.Enum):
    #: psum, whose transpose is the identity.
    SUM = enum.auto()
    #: The identity, whose transpose is a SUM.
    SPREAD = enum.auto()
    #: The identity on a value that all indices agree on; they share its cotangent equally.
    AGREE = enum.auto()
    #: The identity; asserts that the value's names leave these mesh axes free.
    CLAIM = enum.auto()
    #: psum over those names that the value varies over and a second operand does not.
    REDUCE_TO = enum.auto()


transfer_p = Primitive("compat_transfer")


def transfer(x: Any, kind: Transfer, axes: Sequence[Hashable], *witness: Any) -> Any:
    return transfer_p.bind(x, *witness, kind=kind, axes=tuple(axes)) if axes else x


def _forward(x: Any, *witness: Any, kind: Transfer, axes: tuple[Hashable, ...]) -> Any:
    return lax.psum(x, axes) if kind is Transfer.SUM else x


def _abstract_eval(x: Any, *witness: Any, kind: Transfer, axes: tuple[Hashable, ...]) -> Any:
    return x, _jax.uses_axes(axes)


def _jvp(primals: Any, tangents: Any, *, kind: Transfer, axes: tuple[Hashable, ...]) -> Any:
    x, *witness = primals
    tangent = ad.instantiate_zeros(tangents[0])
    return transfer(x, kind, axes, *witness), transfer(tangent, kind, axes, *witness)


def _transpose(cotangent: Any, x: Any, *witness: Any, kind: Transfer, axes: Any) -> list[Any]:
    cotangent = ad.instantiate_zeros(cotangent)
    if kind is Transfer.AGREE:
        cotangent = cotangent / lax.psum(1, axes)
    opposite = {
        Transfer.SUM: Transfer.SPREAD,
        Transfer.SPREAD: Transfer.SUM,
        Transfer.AGREE: Transfer.SPREAD,
    }
    return [transfer(cotangent, opposite.get(kind, kind), axes, *witness), *[None] * len(witness)]


def _batch(axis: Any, operands: Any, dims: Any, *, kind: Transfer, axes: Any) -> Any:
    x, *witness = operands
    dim = dims[0]
    if axis.name in axes and kind is Transfer.SUM:
        x = x * axis.size if dim is None else x.sum(dim, dtype=x.dtype)
        dim = None
    return transfer(x, kind, [name for name in axes if name != axis.name], *witness), dim


transfer_p.def_impl(_forward)
transfer_p.def_effectful_abstract_eval(_abstract_eval)
mlir.register_lowering(transfer_p, mlir.lower_fun(_forward, multiple_results=False))
ad.primitive_jvps[transfer_p] = _jvp
ad.primitive_transposes[transfer_p] = _transpose
_jax.register_axis_aware_batcher(transfer_p, _batch)
