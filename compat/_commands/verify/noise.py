"""Runs a call again on slightly moved inputs, to see how far rounding can move its results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from .closeness import is_narrow, unit_of
from .placing import Maker, with_leaves
from .recorder.arrays import as_array, distinct_rows, have_same_bits, leaves, on_host
from .recorder.observer import WatchedCall
from .recorder.summary import hashed, is_float


@dataclass
class Input:
    leaf: Any
    values: np.ndarray
    make: Maker
    #: The relative error that it has against the old run's, where that is known only by a summary.
    drift: float = 0

    @property
    def is_other_scalar(self) -> bool:
        """Whether the old run passed another number than this one."""
        return is_scalar(self.leaf) and not have_same_bits(as_array(self.leaf), self.values)


#: From the inputs' values and the paths of some results, to those results.
Rerun = Callable[[dict[str, np.ndarray], Iterable[str]], dict[str, np.ndarray]]


class Probe(NamedTuple):
    seed: int
    #: How many units in the last place the inputs move by, at most. Its sign turns the move round.
    units: int
    #: So many times the deviation of a result is allowed.
    weight: float
    #: See `Check.hear`.
    bend: bool = False
    #: Whether it counts only for an array of which few elements are still in doubt.
    for_few: bool = False

    @property
    def pair(self) -> int | None:
        """What a larger move has in common with its opposite."""
        return self.seed if abs(self.units) > 1 else None


def small_probes(unit: float) -> list[Probe]:
    return [Probe(seed, 1, _margin(unit)) for seed in range(6)]


def _margin(unit: float) -> int:
    return 4 if is_narrow(unit) else 8


def probes(unit: float) -> list[Probe]:
    """Small moves, with a margin; then moves as large as that margin, both ways, which tip each
    near tie; then larger ones, which make each operation within the call round anew."""
    margin = _margin(unit)
    tipping = [Probe(seed, way * margin, 1.5) for seed in range(6, 10) for way in (1, -1)]
    bending = [Probe(seed, way * 64, margin, True) for seed in (10, 11) for way in (1, -1)]
    return [*small_probes(unit), *tipping, *bending * (not is_narrow(unit))]


def further_probes(unit: float) -> list[Probe]:
    """Among millions of elements, some lie at a tie that the first probes have not tipped."""
    margin = _margin(unit)
    tipping = [Probe(seed, way * margin, 1.5) for seed in range(12, 20) for way in (1, -1)]
    ways = (margin * margin, -margin * margin)
    return tipping + [Probe(seed, way, 1.5, for_few=True) for seed in range(20, 28) for way in ways]


def run_on(
    call: WatchedCall,
    inputs: dict[str, Input],
    values: dict[str, np.ndarray],
    wanted: Iterable[str],
) -> dict[str, np.ndarray]:
    """The wanted results, on the host. Inputs are made anew, since the call may donate them."""
    made = {
        id(each.leaf): each.make(values[path])
        for path, each in inputs.items()
        if not is_scalar(each.leaf) or each.is_other_scalar or values[path] is not each.values
    }
    args, kwargs = with_leaves((call.args, call.kwargs), made)
    result = dict(leaves(call.function(*args, **kwargs), "result"))
    return {path: on_host(as_array(result[path])) for path in wanted}


def is_scalar(leaf: Any) -> bool:
    """Such a one may be a static argument."""
    return isinstance(leaf, np.generic | int | float | complex)


def moved_inputs(inputs: dict[str, Input], unit: float, probe: Probe) -> dict[str, np.ndarray]:
    """An input that does not move is given as it is."""
    values = {path: each.values for path, each in inputs.items()}
    for scalars in (False, True):  # a static one would compile the call again, so they come last
        for path, each in inputs.items():
            if is_scalar(each.leaf) == scalars:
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
        mixed = bits.astype(np.uint32, copy=False) * np.uint32(2654435761) >> np.uint32(20)
        with np.errstate(invalid="ignore"):
            can_move = (size > np.floor(size)) & (bits > most)
        piece.view(steps.dtype)[...] += steps.take(mixed) * can_move
        has_moved |= bool(can_move.any())
    return np.broadcast_to(rows, values.shape) if has_moved else values
