"""`jax.nn`, with named axes working on every supported JAX, also under `grad`.

Any other name is JAX's own, so this module can be imported in its place.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.nn import log_softmax as _log_softmax
from jax.nn import one_hot as _one_hot
from jax.nn import softmax as _softmax
from jax.nn import standardize
from jax.scipy.special import logsumexp as _logsumexp
from jax.typing import ArrayLike

from .._engine.named.axes import as_axes, has_name, is_name
from .._engine.named.forwarding import forward_to
from . import initializers

__all__ = [
    "initializers",
    "log_softmax",
    "logsumexp",
    "normalize",
    "one_hot",
    "softmax",
    "standardize",
]
__getattr__ = forward_to(jax.nn)

#: The old name of `standardize`.
normalize = standardize


def softmax(x: ArrayLike, axis: Any = -1, where: Any = None, initial: Any = None) -> jax.Array:
    """`jax.nn.softmax` over positions and names. `initial` never changed the result."""
    if not has_name(axis):
        return _softmax(x, axis, where)
    return jnp.exp(log_softmax(x, axis, where))


def log_softmax(x: ArrayLike, axis: Any = -1, where: Any = None, initial: Any = None) -> jax.Array:
    """`jax.nn.log_softmax` over positions and names. `initial` never changed the result."""
    if not has_name(axis):
        return _log_softmax(x, axis, where)
    values = _masked(x, where)
    shifted = values - _shift(values, axis)
    total = jnp.sum(jnp.exp(shifted), as_axes(axis), keepdims=True)
    return _masked(shifted - jnp.log(total), where)


def logsumexp(
    a: ArrayLike,
    axis: Any = None,
    b: Any = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: Any = None,
) -> Any:
    """`jax.scipy.special.logsumexp` over positions and names."""
    if not has_name(axis):
        return _logsumexp(a, axis, b, keepdims, return_sign, where)  # type: ignore[call-overload]
    values = _masked(a, where)
    if b is not None:
        values = _masked(values, jnp.not_equal(b, 0))
    shift = _shift(values, axis)
    terms = jnp.exp(values - shift)
    total = jnp.sum(terms if b is None else terms * b, as_axes(axis), keepdims=keepdims)
    result = jnp.log(abs(total) if return_sign else total) + shift.reshape(total.shape)
    return (result, jnp.sign(total)) if return_sign else result


def one_hot(
    x: Any, num_classes: int, *, dtype: Any = float, axis: Any = -1, **kwargs: Any
) -> jax.Array:
    """`jax.nn.one_hot`. Along a named axis, index `c` holds where `x == c`."""
    if not is_name(axis):
        return _one_hot(x, num_classes, dtype=dtype, axis=axis, **kwargs)
    if (size := lax.psum(1, axis)) != num_classes:
        raise ValueError(
            f"one_hot along axis {axis!r} needs one class per index, but num_classes is "
            f"{num_classes} and the axis has size {size}."
        )
    return (jnp.asarray(x) == lax.axis_index(axis)).astype(dtype)


def _masked(x: ArrayLike, where: Any) -> jax.Array:
    values = jnp.asarray(x, jnp.result_type(x, float))
    return values if where is None else jnp.where(where, values, -jnp.inf)


def _shift(values: jax.Array, axis: Any) -> jax.Array:
    """What to subtract so that exp does not overflow."""
    # JAX stops the gradient after the maximum, which is too late: pmax has no derivative.
    largest = jnp.max(lax.stop_gradient(values.real), as_axes(axis), keepdims=True)
    return jnp.where(jnp.isfinite(largest), largest, 0)
