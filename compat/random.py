"""`jax.random`, with the samplers that took a NamedShape taking one again.

Any other name is JAX's own, so this module can be imported in its place.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.random import bernoulli as _bernoulli
from jax.random import normal as _normal
from jax.random import randint as _randint
from jax.random import truncated_normal as _truncated_normal
from jax.random import uniform as _uniform

from ._engine.named.forwarding import forward_to
from ._engine.named.shape import NamedShape

__all__ = ["bernoulli", "normal", "randint", "truncated_normal", "uniform"]
__getattr__ = forward_to(jax.random)


def uniform(key: jax.Array, shape: Any = (), *args: Any, **kwargs: Any) -> jax.Array:
    """`jax.random.uniform`, independent at each index of the shape's named axes."""
    key, shape = _per_index(key, shape)
    return _uniform(key, shape, *args, **kwargs)


def normal(key: jax.Array, shape: Any = (), dtype: Any = float, **kwargs: Any) -> jax.Array:
    """`jax.random.normal`, independent at each index of the shape's named axes."""
    if isinstance(shape, NamedShape) and jnp.issubdtype(dtype, jnp.complexfloating):
        # The old bits: the key was split into two parts before the indices were folded in.
        part = np.finfo(jax.dtypes.canonicalize_dtype(dtype)).dtype
        real, imaginary = (normal(half, shape, part, **kwargs) for half in jax.random.split(key))
        return lax.complex(real, imaginary) / 2**0.5
    key, shape = _per_index(key, shape)
    return _normal(key, shape, dtype, **kwargs)


def bernoulli(
    key: jax.Array, p: Any = 0.5, shape: Any = None, *args: Any, **kwargs: Any
) -> jax.Array:
    """`jax.random.bernoulli`, independent at each index of the shape's named axes."""
    key, shape = _per_index(key, shape)
    return _bernoulli(key, p, shape, *args, **kwargs)


def truncated_normal(
    key: jax.Array, lower: Any, upper: Any, shape: Any = None, *args: Any, **kwargs: Any
) -> jax.Array:
    """`jax.random.truncated_normal`, independent at each index of the shape's named axes."""
    key, shape = _per_index(key, shape)
    return _truncated_normal(key, lower, upper, shape, *args, **kwargs)


def randint(key: jax.Array, shape: Any, *args: Any, **kwargs: Any) -> jax.Array:
    """`jax.random.randint`. As in old releases it ignores the shape's names, but now it warns."""
    return _randint(key, tuple(shape) if isinstance(shape, NamedShape) else shape, *args, **kwargs)


def _per_index(key: jax.Array, shape: Any) -> tuple[jax.Array, Any]:
    """This index's own key, and the plain shape to draw with it."""
    if not isinstance(shape, NamedShape):
        return key, shape
    for name, size in shape.named_items:
        if (bound_size := lax.psum(1, name)) != size:
            raise ValueError(
                f"{shape!r} gives axis {name!r} the size {size}, but the map around it has "
                f"{bound_size}. Write {name}={bound_size}, or {name}=jax.lax.psum(1, {name!r})."
            )
        key = jax.random.fold_in(key, lax.axis_index(name))
    return key, shape.positional
