"""What a call computes with, as its jaxpr shows it."""

import contextlib
import re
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
from .recorder.observer import WatchedCall

#: These only pass numbers on, so data in a narrow type can go through them unrounded.
_NO_ARITHMETIC = """
    broadcast_in_dim concatenate copy device_put dynamic_slice dynamic_update_slice gather pad
    reshape rev select_n slice split squeeze stack unstack transpose all_gather all_to_all ppermute
    pvary sharding_constraint stop_gradient
"""
_STEPS = ("round", "floor", "ceil", "sign")
#: The inputs and results of these are those of the jaxpr within them.
_CALLS = """
    jit pjit closed_call core_call custom_jvp_call custom_vjp_call checkpoint remat2 shard_map
    xla_pmap
"""
_PRODUCTS = ("dot_general", "conv_general_dilated")
_NARROW_TYPES = {"bf16": 2.0**-7, "f16": 2.0**-10}
#: The unit in which a platform multiplies float32 matrices by default: TF32, and bfloat16.
PRODUCT_UNITS = {"gpu": 2.0**-10, "cuda": 2.0**-10, "rocm": 2.0**-10, "tpu": 2.0**-7}


class Origin(NamedTuple):
    """What a value is computed from."""

    #: The unit in the last place of the narrowest type on the way to it.
    unit: float = 0
    #: Whether floats reach it through smooth operations alone, and through a step such as `round`.
    is_smooth: bool = False
    has_step: bool = False

    @property
    def is_stepwise(self) -> bool:
        """Rounding then leaves it as it is, or makes it jump."""
        return self.has_step and not self.is_smooth


class Arithmetic(NamedTuple):
    #: By the path of the result.
    origins: dict[str, Origin]
    #: Whether it also computes with floats that are no inputs: arrays that it closes over, and
    #: random numbers.
    has_own_data: bool = True


class Inspector:
    def __init__(self, product_unit: float) -> None:
        self.product_unit, self._opener = product_unit, Opener()
        self._known = weakref.WeakKeyDictionary[Made, dict[Any, Arithmetic]]()

    def inspect(self, call: WatchedCall, inputs: dict[str, Input]) -> Arithmetic:
        key = tuple(_signature(leaf) for _, leaf in leaves((call.args, call.kwargs), ""))
        known = self._known.setdefault(call.made, {})
        if key not in known:
            try:
                known[key] = self._of_jaxpr(call, trace(call, inputs).jaxpr)
            except Exception:  # Python's own control flow, or a map over each process's own rows
                known[key] = self.guess(call, _narrowest_when_lowered(call, inputs))
        return known[key]

    def _of_jaxpr(self, call: WatchedCall, jaxpr: Any) -> Arithmetic:
        found = self._follow(jaxpr, list(map(_source, jaxpr.invars)))
        origins = dict(zip(call.results, found, strict=True))
        units = [each.unit for each in found if each.unit]
        for path, leaf in call.results.items():  # one that is only passed on has no unit
            own = unit_of(as_array(leaf).dtype) or min(units, default=unit_of(np.float32))
            origins[path] = origins[path]._replace(unit=origins[path].unit or own)
        return Arithmetic(origins, any(map(_has_own_data, _nested(jaxpr))))

    def with_constants(
        self, call: WatchedCall, inputs: dict[str, Input], rounds_anew: bool = False
    ) -> tuple[dict[str, Input], Rerun] | None:
        """See `Opener.open`."""
        with contextlib.suppress(Exception):
            return self._opener.open(trace(call, inputs), inputs, list(call.results), rounds_anew)
        return None

    def guess(self, call: WatchedCall, known_unit: float = 0) -> Arithmetic:
        """From its results alone, and a unit that it is known to compute in."""
        units = (unit_of(as_array(leaf).dtype) for leaf in call.results.values())
        unit = max(*units, self.product_unit, known_unit) or unit_of(np.float32)
        return Arithmetic(dict.fromkeys(call.results, Origin(unit)))

    def _follow(self, jaxpr: Any, given: list[Origin]) -> list[Origin]:
        """From the origins of a jaxpr's inputs to those of its results."""
        known = dict(zip(jaxpr.invars, given))

        def read(atom: Any) -> Origin:
            if hasattr(atom, "val"):
                return _source(atom) if atom.aval.shape else Origin()
            return known.get(atom) or _source(atom)

        for eqn in jaxpr.eqns:
            known.update(zip(eqn.outvars, self._through(eqn, list(map(read, eqn.invars)))))
        return list(map(read, jaxpr.outvars))

    def _through(self, eqn: Any, given: list[Origin]) -> list[Origin]:
        name, inner = eqn.primitive.name, _inner(eqn)
        if name in _CALLS.split() and len(inner) == 1 and len(inner[0].invars) == len(given):
            return self._follow(inner[0], given)
        # Within a loop or a branch, anything may reach anything.
        within = (each for jaxpr in inner for nested in _nested(jaxpr) for each in nested.eqns)
        unit = max([self._unit(eqn), *map(self._unit, within), *(each.unit for each in given)])
        is_smooth = bool(inner) or any(each.is_smooth for each in given)
        has_step = any(each.has_step for each in given)
        return [
            Origin(unit, is_smooth, has_step)
            if _unit_of_variable(result) and name not in _STEPS
            else Origin(unit, False, has_step or is_smooth)
            for result in eqn.outvars
        ]

    def _unit(self, eqn: Any) -> float:
        if _inner(eqn) or eqn.primitive.name in _NO_ARITHMETIC.split():
            return 0
        unit = max(map(_unit_of_variable, eqn.outvars), default=0)
        is_product = eqn.primitive.name in _PRODUCTS and unit == unit_of(np.float32)
        is_rounded = is_product and "HIGHEST" not in str(eqn.params.get("precision"))
        return max(unit, self.product_unit * is_rounded)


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


def _source(variable: Any) -> Origin:
    return Origin(is_smooth=bool(_unit_of_variable(variable)))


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


def _narrowest_when_lowered(call: WatchedCall, inputs: dict[str, Input]) -> float:
    """The unit of a narrow type in its StableHLO, or 0."""
    with contextlib.suppress(Exception):
        made = {id(x.leaf): x.make(x.values) for x in inputs.values() if not is_scalar(x.leaf)}
        args, kwargs = with_leaves((call.args, call.kwargs), made)
        text = call.function.lower(*args, **kwargs).as_text()
        return max(unit for name, unit in _NARROW_TYPES.items() if re.search(f"[<x]{name}>", text))
    return 0


def trace(call: WatchedCall, inputs: dict[str, Input]) -> Any:
    arrays = {id(x.leaf): x.make(x.values) for x in inputs.values() if not is_scalar(x.leaf)}

    scalars = {id(x.leaf): x.make(x.values) for x in inputs.values() if x.is_other_scalar}

    def run(given: list[Any]) -> list[Any]:
        args, kwargs = with_leaves((call.args, call.kwargs), scalars | dict(zip(arrays, given)))
        result = dict(leaves(call.function(*args, **kwargs), "result"))
        return [getattr(result[path], "array", result[path]) for path in call.results]

    return jax.make_jaxpr(run)([getattr(x, "array", x) for x in arrays.values()])
