"""Python values that no longer convert to an array, or no longer to the same type."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..patcher import UNCHANGED, Patcher, rescuing


@rescuing
def wide_operands(today: Callable, *args: Any, **kwargs: Any) -> Any:
    operands = [*args, *kwargs.values()]
    if not any(map(_is_wide, operands)):
        return UNCHANGED
    dtype = jnp.result_type(0, *(x for x in operands if x is not None and not _is_wide(x)))
    narrow = lambda x: _converted(x, dtype) if _is_wide(x) else x
    return today(*map(narrow, args), **{name: narrow(x) for name, x in kwargs.items()})


def _is_wide(x: Any) -> bool:
    return type(x) is int and not -(2**31) <= x < 2**31


def _converted(integers: Any, dtype: Any) -> np.ndarray:
    return np.asarray(integers).astype(jax.dtypes.canonicalize_dtype(dtype))


def _fit_in_64_bits(value: Any) -> bool:
    """Whether it is a Python integer, or lists of them, that NumPy 1 would have wrapped."""
    leaves = jax.tree.leaves(value)
    return bool(leaves) and all(type(leaf) is int and -(2**63) <= leaf < 2**64 for leaf in leaves)


def wrapping_conversions(patcher: Patcher) -> None:
    def array(today: Callable, object: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        # A lone integer with no type to go to was refused then too.
        if not _fit_in_64_bits(object) or (dtype is None and isinstance(object, int)):
            return UNCHANGED
        return today(_converted(object, int if dtype is None else dtype), dtype, *args, **kwargs)

    def full(today: Callable, shape: Any, fill_value: Any, dtype: Any = None, **kwargs: Any) -> Any:
        target = getattr(shape, "dtype", None) if dtype is None else dtype
        if target is None or not _fit_in_64_bits(fill_value):
            return UNCHANGED
        return today(shape, _converted(fill_value, target), dtype, **kwargs)

    def fold_in(today: Callable, key: Any, data: Any) -> Any:
        return today(key, _converted(data, "uint32")) if _fit_in_64_bits(data) else UNCHANGED

    def scalar(today: Callable, kind: Any, x: Any) -> Any:
        return today(kind, _converted(x, kind.dtype)) if _fit_in_64_bits(x) else UNCHANGED

    patcher.rescue(array, "jax.numpy.array", "jax.numpy.asarray")
    patcher.rescue(full, "jax.numpy.full", "jax.numpy.full_like")
    patcher.rescue(fold_in, "jax.random.fold_in")
    patcher.rescue(scalar, (type(jnp.uint32), "__call__"))


@rescuing
def none_is_nan(today: Callable, *args: Any, **kwargs: Any) -> Any:
    leaves, structure = jax.tree.flatten(args[0] if args else (), lambda x: x is None)
    if not any(leaf is None for leaf in leaves):
        return UNCHANGED
    filled = structure.unflatten([np.nan if leaf is None else leaf for leaf in leaves])
    return today(filled, *args[1:], **kwargs)


def dtype_as_given(patcher: Patcher) -> None:
    def dtype(x: Any) -> Any:
        return x.dtype if isinstance(x, jax.Array) else np.result_type(x)

    patcher.set(jax.dtypes, "dtype", patcher.recording(dtype))
