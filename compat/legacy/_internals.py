"""The small helpers of `jax.core` that ordinary programs used."""

import functools
import linecache
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from packaging.version import Version

from .._jax import abstractify
from .._settings import settings

#: The batch dimension of a value that has none.
not_mapped = None


class _AxisFrame(NamedTuple):
    name: Hashable
    size: int


def axis_frame(axis_name: Hashable) -> Any:
    """The name and size of a bound axis; only the size if `--as` is 0.4.36 or later.

    Raises NameError if the axis is not bound.
    """
    size = jax.lax.psum(1, axis_name)
    is_old = settings.old_version is None or settings.is_before(Version("0.4.36"))
    return _AxisFrame(axis_name, size) if is_old else size


def get_aval(x: Any) -> Any:
    """The abstract value of `x`: its shape, dtype and weak type.

    In a file that mentions `ConcreteArray`, that of a value which is known is one.
    """
    if _mentions_concrete_array(sys._getframe(1).f_code.co_filename):
        from .._jax.old_core import concrete_aval

        return concrete_aval(x)
    return abstractify(x)


@functools.cache
def _mentions_concrete_array(file: str) -> bool:
    """JAX itself takes no such abstract value, so it is kept from code that never asks."""
    return any("ConcreteArray" in line for line in linecache.getlines(file))


def raise_to_shaped(aval: Any, weak_type: bool | None = None) -> Any:
    """The abstract value without the value that a `ConcreteArray` holds."""
    aval = getattr(aval, "shaped", aval)
    return aval if weak_type is None else aval.update(weak_type=weak_type)


def canonicalize_dtype(x: Any) -> Any:
    """`x`, with a 64-bit dtype narrowed unless x64 is enabled."""
    return x if isinstance(x, jax.Array) else np.asarray(x, jax.dtypes.result_type(x))


def symbolic_equal_dim(d1: Any, d2: Any) -> bool:
    """Whether two dimensions are equal."""
    return bool(d1 == d2)


def symbolic_equal_shape(s1: Sequence, s2: Sequence) -> bool:
    """Whether two shapes are equal."""
    return tuple(s1) == tuple(s2)
