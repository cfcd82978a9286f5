"""`jax.nn.initializers`, taking a NamedShape and named fan axes again.

Given a plain shape, each is JAX's own initializer. So is any name not defined here.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn.initializers import normal as _normal
from jax.nn.initializers import truncated_normal as _truncated_normal
from jax.nn.initializers import uniform as _uniform
from jax.nn.initializers import variance_scaling as _variance_scaling

from .. import random
from .._engine.named.axes import as_axes
from .._engine.named.forwarding import forward_to
from .._engine.named.shape import NamedShape

__all__ = [
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "kaiming_normal",
    "kaiming_uniform",
    "lecun_normal",
    "lecun_uniform",
    "normal",
    "truncated_normal",
    "uniform",
    "variance_scaling",
    "xavier_normal",
    "xavier_uniform",
]
__getattr__ = forward_to(jax.nn.initializers)

Initializer = Callable[..., jax.Array]
_Sampler = Callable[[jax.Array, NamedShape, Any], jax.Array]

# What JAX divides a real and a complex unit normal by, after cutting it off at magnitude 2.
_TRUNCATED_STD = 0.8796256610342398
_COMPLEX_TRUNCATED_STD = 0.9531116438049121


def uniform(scale: Any = 1e-2, dtype: Any = float) -> Initializer:
    """Uniform on [0, scale)."""
    return _initializer(_uniform(scale, dtype), dtype, lambda *a: random.uniform(*a) * scale)


def normal(stddev: Any = 1e-2, dtype: Any = float) -> Initializer:
    """Normal with mean zero."""
    return _initializer(_normal(stddev, dtype), dtype, lambda *a: random.normal(*a) * stddev)


def truncated_normal(
    stddev: Any = 1e-2, dtype: Any = float, lower: Any = -2.0, upper: Any = 2.0
) -> Initializer:
    """A unit normal cut off at `lower` and `upper`, times `stddev`."""

    def sample(key: jax.Array, shape: NamedShape, dtype: Any) -> jax.Array:
        return random.truncated_normal(key, lower, upper, shape, dtype) * stddev

    return _initializer(_truncated_normal(stddev, dtype, lower, upper), dtype, sample)


def variance_scaling(
    scale: Any,
    mode: Any,
    distribution: Any,
    in_axis: Any = -2,
    out_axis: Any = -1,
    batch_axis: Any = (),
    dtype: Any = float,
) -> Initializer:
    """Values of variance `scale / fan`, where the fans count named axes too."""

    def sample(key: jax.Array, shape: NamedShape, dtype: Any) -> jax.Array:
        fan_in, fan_out = _compute_fans(shape, in_axis, out_axis, batch_axis)
        fans = {
            "fan_in": fan_in,
            "fan_out": fan_out,
            "fan_avg": (fan_in + fan_out) / 2,
            "fan_geo_avg": math.sqrt(fan_in * fan_out),
        }
        if mode not in fans:
            raise ValueError(f"variance_scaling got mode {mode!r}, but knows only {list(fans)}.")
        return _unit_variance(distribution, key, shape, dtype) * (scale / fans[mode]) ** 0.5

    plain = _variance_scaling(scale, mode, distribution, in_axis, out_axis, batch_axis, dtype)
    return _initializer(plain, dtype, sample)


#: `variance_scaling` with scale 1, `fan_avg` and a truncated normal distribution.
glorot_normal = xavier_normal = functools.partial(
    variance_scaling, 1.0, "fan_avg", "truncated_normal"
)
#: `variance_scaling` with scale 1, `fan_avg` and a uniform distribution.
glorot_uniform = xavier_uniform = functools.partial(variance_scaling, 1.0, "fan_avg", "uniform")
#: `variance_scaling` with scale 2, `fan_in` and a truncated normal distribution.
he_normal = kaiming_normal = functools.partial(variance_scaling, 2.0, "fan_in", "truncated_normal")
#: `variance_scaling` with scale 2, `fan_in` and a uniform distribution.
he_uniform = kaiming_uniform = functools.partial(variance_scaling, 2.0, "fan_in", "uniform")
#: `variance_scaling` with scale 1, `fan_in` and a truncated normal distribution.
lecun_normal = functools.partial(variance_scaling, 1.0, "fan_in", "truncated_normal")
#: `variance_scaling` with scale 1, `fan_in` and a uniform distribution.
lecun_uniform = functools.partial(variance_scaling, 1.0, "fan_in", "uniform")


def _initializer(plain: Initializer, default_dtype: Any, sample: _Sampler) -> Initializer:
    def init(
        key: jax.Array, shape: Any, dtype: Any = default_dtype, *args: Any, **kwargs: Any
    ) -> jax.Array:
        if not isinstance(shape, NamedShape):
            return plain(key, shape, dtype, *args, **kwargs)
        dtype = jax.dtypes.canonicalize_dtype(float if dtype is None else dtype)
        return sample(key, shape, dtype).astype(dtype)

    return init


def _compute_fans(
    shape: NamedShape, in_axis: Any = -2, out_axis: Any = -1, batch_axis: Any = ()
) -> tuple[float, float]:
    """How many inputs reach one output, and how many outputs one input reaches."""

    def size(role: str, axes: Any) -> int:
        try:
            return math.prod(shape[axis] for axis in as_axes(axes))
        except LookupError as error:
            raise type(error)(
                f"{role}={axes!r} is not among the axes of {shape!r}. Give {role} as one of its "
                "names, or as a position among its positional dimensions."
            ) from None

    per_batch = shape.total / size("batch_axis", batch_axis)
    return per_batch / size("out_axis", out_axis), per_batch / size("in_axis", in_axis)


def _unit_variance(distribution: str, key: jax.Array, shape: NamedShape, dtype: Any) -> jax.Array:
    if distribution == "normal":
        return random.normal(key, shape, dtype)
    if distribution not in ("uniform", "truncated_normal"):
        raise ValueError(
            f"variance_scaling got distribution {distribution!r}, but knows only 'normal', "
            "'truncated_normal' and 'uniform'."
        )
    if jnp.issubdtype(dtype, jnp.floating):
        if distribution == "uniform":
            return random.uniform(key, shape, dtype, -1) * math.sqrt(3)
        return random.truncated_normal(key, -2, 2, shape, dtype) / _TRUNCATED_STD

    # A complex value is drawn in polar form, inverting the distribution of its magnitude.
    part = np.finfo(dtype).dtype
    quantile, turn = (random.uniform(half, shape, part) for half in jax.random.split(key))
    if distribution == "uniform":
        magnitude = jnp.sqrt(2 * quantile)
    else:
        magnitude = jnp.sqrt(-jnp.log1p(math.expm1(-4) * quantile)) / _COMPLEX_TRUNCATED_STD
    return magnitude * jnp.exp(2j * math.pi * turn)
