"""pdot: a dot product that also contracts named axes."""

from collections.abc import Hashable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..lowering.transfer import Transfer, transfer

Dimensions = tuple[Sequence[int], Sequence[int]]


def pdot(
    x: Any,
    y: Any,
    axis_name: Hashable | Sequence[Hashable],
    pos_contract: Dimensions = ((), ()),
    pos_batch: Dimensions = ((), ()),
    precision: Any = None,
) -> Any:
    """`lax.dot_general(x, y, (pos_contract, pos_batch))`, summed over the named axes.

    Unlike with `psum`, its gradient inside a map is not multiplied by the size of the axes.
    """
    names = tuple(axis_name) if isinstance(axis_name, tuple | list) else (axis_name,)
    lax.psum(1, names)  # raises NameError for a name that is not bound
    dtype = jnp.result_type(x, y)
    x, y = jnp.asarray(x, dtype), jnp.asarray(y, dtype)
    product = lax.dot_general(x, y, (pos_contract, pos_batch), precision=precision)
    # A map's interpreter fuses the two, so no product per index is ever built.
    return transfer(product, Transfer.SUM, names)
