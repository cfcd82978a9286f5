"""The removed NumPy names that have no exact equal in both NumPy 1 and NumPy 2."""

from typing import Any

import numpy as np

from ._numerics import NINF, NZERO, PZERO

__all__ = ["NINF", "NZERO", "PZERO", "asfarray", "asscalar", "in1d", "issctype", "msort", "trapz"]


def in1d(ar1: Any, ar2: Any, *args: Any, **kwargs: Any) -> np.ndarray:
    """`numpy.isin` of the flattened `ar1`."""
    return np.isin(np.ravel(ar1), ar2, *args, **kwargs)


def msort(a: Any) -> np.ndarray:
    """`a` as a NumPy array, sorted along its first axis."""
    return np.sort(a, axis=0)


def asscalar(a: Any) -> Any:
    """The Python scalar in an array of one element."""
    return a.item()


def asfarray(a: Any, dtype: Any = float) -> np.ndarray:
    """`a` as an array of `dtype` if that is inexact, or else of float."""
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)


def issctype(rep: Any) -> bool:
    """Whether `rep` is a type or dtype of scalars, other than `object`."""
    if isinstance(rep, type) and issubclass(rep, np.generic):
        return rep is not np.object_
    return isinstance(rep, type | np.dtype) and np.dtype(rep) != np.object_


#: `numpy.trapezoid`, by whichever name this NumPy has for it.
trapz = np.trapezoid if hasattr(np, "trapezoid") else vars(np)["trapz"]
