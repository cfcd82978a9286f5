"""Runs a call again on slightly moved inputs, to see how far rounding can move its results."""

import contextlib
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import ml_dtypes
import numpy as np

from .closeness import is_narrow, unit_of
from .placing import Maker, with_leaves
from .recorder.arrays import as_array, distinct_rows, leaves, on_host
from .recorder.hook import Made
from .recorder.observer import Call
from .recorder.summary import hashed, is_float

#: These only pass numbers on, so data in a narrow type can go through them unrounded.
_NO_ARITHMETIC = """
    broadcast_in_dim concatenate copy device_put dynamic_slice dynamic_update_slice gather pad
    reshape rev select_n slice split squeeze stack unstack transpose all_gather all_to_all ppermute
    pvary sharding_constraint stop_gradient
"""
_PRODUCTS = ("dot_general", "conv_general_dilated")
#: The unit in which a platform multiplies float32 matrices by default: TF32, and bfloat16.
PRODUCT_UNITS = {"gpu": 2.0**-10, "cuda": 2.0**-10, "rocm": 2.0**-10, "tpu": 2.0**-7}


@dataclass
class Input:
    leaf: Any
    values: np.ndarray
    make: Maker
    #: The relative error that it has against the old run's, where that is known only by a summary.
    drift: float = 0


class Probe(NamedTuple):
    seed: int
    #: How many units in the last place the inputs move by, at most. Its sign turns the move round.
    units: int
    #: So many times the deviation of a result is allowed.
    weight: float
    #: See `Check.hear`.
    bend: bool = False


def probes(unit: float) -> list[Probe]:
    """Small moves, with a margin; then moves as large as that margin, both ways, which tip each
    near tie; then larger ones, which make each operation within the call round anew."""
    margin = 4 if is_narrow(unit) else 8
    small = [Probe(seed, 1, margin) for seed in range(6)]
    tipping = [Probe(seed, way * margin, 1.5) for seed in range(6, 10) for way in (1, -1)]
    bending = [Probe(seed, way * 64, margin, True) for seed in (10, 11) for way in (1, -1)]
    return [*small, *tipping, *bending * (not is_narrow(unit))]


def run_on(call: Call, inputs: dict[str, Input], values: dict[str, np.ndarray]) -> dict[str, Any]:
    """The results, on the host. Device arrays are made anew, since the call may donate them."""
    made = {
        id(each.leaf): each.make(values[path])
        for path, each in inputs.items()
        if not _is_scalar(each.leaf) or values[path] is not each.values
    }
    args, kwargs = with_leaves((call.args, call.kwargs), made)
    result = dict(leaves(call.function(*args, **kwargs), "result"))
    return {path: on_host(as_array(result[path])) for path in call.results}


def _is_scalar(leaf: Any) -> bool:
    """Such a one may be a static argument."""
    return isinstance(leaf, np.generic | int | float | complex)


def moved_inputs(inputs: dict[str, Input], unit: float, probe: Probe) -> dict[str, np.ndarray]:
    """An input that does not move is given as it is."""
    values = {path: each.values for path, each in inputs.items()}
    for scalars in (False, True):  # a static one would compile the call again, so they come last
        for path, each in inputs.items():
            if _is_scalar(each.leaf) == scalars:
                values[path] = _moved(each.values, max(unit, 4 * each.drift), probe)
        if any(values[path] is not each.values for path, each in inputs.items()):
            break
    return values


def _moved(values: np.ndarray, unit: float, probe: Probe) -> np.ndarray:
    """The move depends on an element's size alone, so equal elements stay equal: copies on several
    devices, a symmetric matrix, an exact tie. Whole numbers stay, since they are labels, counts and
    masks."""
    if not is_float(values.dtype) or not values.size:
        return values
    rows = np.array(distinct_rows(values), order="C")
    flat = rows.reshape(-1).view(ml_dtypes.finfo(values.dtype).dtype)
    most = round(abs(probe.units) * unit / unit_of(values.dtype))
    if not most:
        return values
    table = hashed(np.arange(1 << 12) + (probe.seed << 12)) % np.uint64(2 * most + 1)
    steps = ((table.astype(np.int64) - most) * np.sign(probe.units)).astype(f"i{flat.itemsize}")
    has_moved = False
    for start in range(0, flat.size, 1 << 16):
        piece = flat[start : start + (1 << 16)]
        size = abs(piece)
        bits = size.view(steps.dtype)
        mixed = bits.astype(np.uint32) * np.uint32(2654435761) >> np.uint32(20)
        with np.errstate(invalid="ignore"):
            can_move = (size != np.rint(size)) & (bits > most) & (size == size)
        piece.view(steps.dtype)[...] += steps[mixed] * can_move
        has_moved |= bool(can_move.any())
    return np.broadcast_to(rows, values.shape) if has_moved else values


class Units:
    """Finds the unit in the last place of the narrowest type that a call computes in."""

    def __init__(self, product_unit: float) -> None:
        self._product_unit = product_unit
        self._known = weakref.WeakKeyDictionary[Made, dict[Any, float]]()

    def of(self, call: Call, inputs: dict[str, Input]) -> float:
        types = tuple(
            each.leaf if isinstance(each.leaf, int) else (each.values.dtype, each.values.shape)
            for each in inputs.values()
            if isinstance(each.leaf, bool) or not isinstance(each.leaf, int)
        )
        known = self._known.setdefault(call.made, {})
        if types not in known:
            # Python's own control flow cannot be traced, and then the results have to do.
            known[types] = max(self.of_results(call), self._product_unit)
            with contextlib.suppress(Exception):
                known[types] = max(self._units(_trace(call, inputs)), default=0)
        return known[types] or unit_of(np.float32)

    @staticmethod
    def of_results(call: Call) -> float:
        return max((unit_of(as_array(leaf).dtype) for leaf in call.results.values()), default=0)

    def _units(self, jaxpr: Any) -> Iterator[float]:
        for eqn in jaxpr.eqns:
            params = [p if isinstance(p, tuple | list) else [p] for p in eqn.params.values()]
            inner = [getattr(each, "jaxpr", each) for param in params for each in param]
            inner = [each for each in inner if hasattr(each, "eqns")]
            for each in inner:
                yield from self._units(each)
            if inner or eqn.primitive.name in _NO_ARITHMETIC.split():
                continue
            dtypes = (getattr(var.aval, "dtype", None) for var in eqn.outvars)
            units = [unit_of(dtype) for dtype in dtypes if isinstance(dtype, np.dtype)]
            yield from units
            is_product = eqn.primitive.name in _PRODUCTS and units == [unit_of(np.float32)]
            if is_product and "HIGHEST" not in str(eqn.params.get("precision")):
                yield self._product_unit


def _trace(call: Call, inputs: dict[str, Input]) -> Any:
    arrays = {id(x.leaf): x.make(x.values) for x in inputs.values() if not _is_scalar(x.leaf)}

    def run(given: list[Any]) -> list[Any]:
        args, kwargs = with_leaves((call.args, call.kwargs), dict(zip(arrays, given)))
        result = dict(leaves(call.function(*args, **kwargs), "result"))
        return [result[path] for path in call.results]

    return jax.make_jaxpr(run)([getattr(x, "array", x) for x in arrays.values()]).jaxpr
