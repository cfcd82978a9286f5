"""Between one value per row of a block, and one array of all of them. Neither moves any data.

Unlike JAX's collectives, these need no axis name to be bound, as is the case when vmap batches a
custom rule long after it has returned. vmap always removes them, so they need no other rules.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive

from .... import _jax
from ..stage1_plan.layouts import Block

_stack_p, _unstack_p = Primitive("compat_stack"), Primitive("compat_unstack")


def stack(x: Any, blocks: Sequence[Block]) -> Any:
    """The values of all rows, along one new leading dimension; the first block varies slowest."""
    stacked = jnp.expand_dims(x, 0) if not blocks else x
    for block in reversed(blocks):
        stacked = _stack_p.bind(stacked, block=block)
    return lax.collapse(stacked, 0, len(blocks)) if len(blocks) > 1 else stacked


def unstack(stacked: Any, blocks: Sequence[Block]) -> Any:
    """This row's own entry."""
    x = stacked.reshape((*(block.width for block in blocks), *stacked.shape[1:]))
    for block in blocks:
        x = _unstack_p.bind(x, block=block)
    return x


def _type(x: Any, shape: Sequence[int], block: Block) -> Any:
    return _jax.ShapedArray(tuple(shape), x.dtype, x.weak_type), _jax.uses_axes([block])


def _batch_stack(axis: Any, operands: Any, dims: Any, *, block: Block) -> Any:
    (x,), (dim,) = operands, dims
    if axis.name != block:
        return _stack_p.bind(x, block=block), None if dim is None else dim + 1
    return lax.broadcast(x, [block.width]) if dim is None else jnp.moveaxis(x, dim, 0), None


def _batch_unstack(axis: Any, operands: Any, dims: Any, *, block: Block) -> Any:
    (x,), (dim,) = operands, dims
    if axis.name == block:
        return x if dim is None else jnp.moveaxis(jnp.diagonal(x, 0, 0, dim), -1, 0), 0
    if dim == 0:
        x, dim = jnp.swapaxes(x, 0, 1), 1
    return _unstack_p.bind(x, block=block), None if dim is None else dim - 1


_stack_p.def_effectful_abstract_eval(lambda x, block: _type(x, (block.width, *x.shape), block))
_unstack_p.def_effectful_abstract_eval(lambda x, block: _type(x, x.shape[1:], block))
_jax.register_axis_aware_batcher(_stack_p, _batch_stack)
_jax.register_axis_aware_batcher(_unstack_p, _batch_unstack)
