"""Rewrites a jaxpr so that it rounds anew where an operation magnifies the rounding before it.

Moving a call's inputs does not move `1 + tiny`. Yet releases round it differently, and a logarithm
or a difference then leaves little else, as in the loss of a model that has learnt its task.
"""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import mlir

_OPERATIONS = {"log": jnp.log, "add": jnp.add, "add_any": jnp.add, "sub": jnp.subtract}
#: A sum has cancelled if it is so many times smaller than its operands.
_CANCELLED = 8


def rounding_anew(value: Any) -> Any:
    """Of a jaxpr, open or closed, or of a parameter that may hold some."""
    if type(value) in (tuple, list):
        return type(value)(map(rounding_anew, value))
    if not hasattr(value, "eqns"):
        return value
    if getattr(value, "jaxpr", value) is not value:
        return value.replace(jaxpr=rounding_anew(value.jaxpr))
    return value.replace(eqns=[_rewritten(eqn, salt) for salt, eqn in enumerate(value.eqns)])


def _rewritten(eqn: Any, salt: int) -> Any:
    if eqn.primitive.name in _OPERATIONS:
        aval = eqn.outvars[0].aval
        if jnp.issubdtype(aval.dtype, jnp.floating):
            params = {"name": eqn.primitive.name, "salt": salt, "aval": aval}
            return eqn.replace(primitive=_moved_p, params=params)
    return eqn.replace(params={name: rounding_anew(each) for name, each in eqn.params.items()})


def _moved(*operands: Any, name: str, salt: int, aval: Any) -> Any:
    """The result, with an operand that is one unit in the last place larger or smaller."""
    operation: Any = _OPERATIONS[name]
    result, size = operation(*operands), abs(operands[0])
    if name == "log":
        is_magnified = abs(result) < 1
    else:
        are_masks = jnp.stack([(each == jnp.floor(each)).all() for each in operands]).all()
        are_copies = (name == "sub") & (result == 0) & (size != 1)  # as in `x - x.max()`
        is_magnified = (abs(result) < size / _CANCELLED) & ~are_masks & ~are_copies
    # Equal elements move alike, and the way changes with any element that a probe has moved.
    mixed = jnp.uint32(salt)
    for operand in operands:
        bits = lax.bitcast_convert_type(operand.astype("float32"), "uint32")
        mixed = (mixed + bits.sum(dtype=bits.dtype) + (bits ^ (bits >> 13))) * jnp.uint32(
            2654435761
        )
    step = jnp.finfo(aval.dtype).eps * (1 if name == "log" else size)
    moved = result + jnp.where(mixed >> 31, step, -step)
    return jnp.where(is_magnified, moved, result).astype(aval.dtype)


_moved_p = Primitive("moved")
_moved_p.def_abstract_eval(lambda *operands, name, salt, aval: aval)
mlir.register_lowering(_moved_p, mlir.lower_fun(_moved, multiple_results=False))
