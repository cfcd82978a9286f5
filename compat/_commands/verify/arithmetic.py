"""What a call computes with, as its jaxpr shows it."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from .closeness import unit_of
from .constants import Opener
from .noise import Input, Rerun, is_scalar
from .placing import with_leaves
from .recorder.arrays import as_array, leaves
from .recorder.hook import Made
from .recorder.observer import Call

#: These only pass numbers on, so data in a narrow type can go through them unrounded.
_NO_ARITHMETIC = """
    broadcast_in_dim concatenate copy device_put dynamic_slice dynamic_update_slice gather pad
    reshape rev select_n slice split squeeze stack unstack transpose all_gather all_to_all ppermute
    pvary sharding_constraint stop_gradient
"""
_PRODUCTS = ("dot_general", "conv_general_dilated")
#: The unit in which a platform multiplies float32 matrices by default: TF32, and bfloat16.
PRODUCT_UNITS = {"gpu": 2.0**-10, "cuda": 2.0**-10, "rocm": 2.0**-10, "tpu": 2.0**-7}


class Arithmetic(NamedTuple):
    #: The unit in the last place of the narrowest type that it computes in.
    unit: float
    #: Whether it also computes with floats that are no inputs: arrays that it closes over, and
    #: random numbers.
    has_own_data: bool = True


class Inspector:
    def __init__(self, product_unit: float) -> None:
        self._product_unit, self._opener = product_unit, Opener()
        self._known = weakref.WeakKeyDictionary[Made, dict[Any, Arithmetic]]()

    def inspect(self, call: Call, inputs: dict[str, Input]) -> Arithmetic:
        key = tuple(_signature(leaf) for _, leaf in leaves((call.args, call.kwargs), ""))
        known = self._known.setdefault(call.made, {})
        if key not in known:
            known[key] = self.guess(call)
            with contextlib.suppress(Exception):  # Python's own control flow cannot be traced
                jaxprs = list(_nested(trace(call, inputs).jaxpr))
                units = (self._unit(eqn) for jaxpr in jaxprs for eqn in jaxpr.eqns)
                unit = max(units, default=0) or known[key].unit
                known[key] = Arithmetic(unit, any(map(_has_own_data, jaxprs)))
        return known[key]

    def with_constants(
        self, call: Call, inputs: dict[str, Input]
    ) -> tuple[dict[str, Input], Rerun] | None:
        """See `Opener.open`."""
        with contextlib.suppress(Exception):
            return self._opener.open(trace(call, inputs), inputs, list(call.results))
        return None

    def guess(self, call: Call) -> Arithmetic:
        """From its results alone."""
        units = (unit_of(as_array(leaf).dtype) for leaf in call.results.values())
        return Arithmetic(max(*units, self._product_unit, 0) or unit_of(np.float32))

    def _unit(self, eqn: Any) -> float:
        if _inner(eqn) or eqn.primitive.name in _NO_ARITHMETIC.split():
            return 0
        unit = max(map(_unit_of_variable, eqn.outvars), default=0)
        is_product = eqn.primitive.name in _PRODUCTS and unit == unit_of(np.float32)
        is_rounded = is_product and "HIGHEST" not in str(eqn.params.get("precision"))
        return max(unit, self._product_unit * is_rounded)


def _signature(leaf: Any) -> Any:
    """What is no array may be static, and choose other code."""
    if (
        hasattr(leaf, "shape")
        and hasattr(leaf, "dtype")
        and not isinstance(leaf, type | np.generic)
    ):
        return str(leaf.dtype), leaf.shape
    try:
        return float if isinstance(leaf, float) else (type(leaf), hash(leaf))
    except TypeError:
        return object()  # which is never found again


def _unit_of_variable(variable: Any) -> float:
    dtype = getattr(variable.aval, "dtype", None)
    return unit_of(dtype) if isinstance(dtype, np.dtype) else 0


def _has_own_data(jaxpr: Any) -> bool:
    literals = (atom for eqn in jaxpr.eqns for atom in eqn.invars if hasattr(atom, "val"))
    floats = filter(_unit_of_variable, (*jaxpr.constvars, *literals))
    draws = (eqn.primitive.name in ("random_bits", "threefry2x32") for eqn in jaxpr.eqns)
    return any(each.aval.size > 1 for each in floats) or any(draws)


def _inner(eqn: Any) -> list[Any]:
    params = [each if isinstance(each, tuple | list) else [each] for each in eqn.params.values()]
    found = [getattr(each, "jaxpr", each) for param in params for each in param]
    return [each for each in found if hasattr(each, "eqns")]


def _nested(jaxpr: Any) -> Iterator[Any]:
    yield jaxpr
    for eqn in jaxpr.eqns:
        for inner in _inner(eqn):
            yield from _nested(inner)


def trace(call: Call, inputs: dict[str, Input]) -> Any:
    arrays = {id(x.leaf): x.make(x.values) for x in inputs.values() if not is_scalar(x.leaf)}

    def run(given: list[Any]) -> list[Any]:
        args, kwargs = with_leaves((call.args, call.kwargs), dict(zip(arrays, given)))
        result = dict(leaves(call.function(*args, **kwargs), "result"))
        return [getattr(result[path], "array", result[path]) for path in call.results]

    return jax.make_jaxpr(run)([getattr(x, "array", x) for x in arrays.values()])
