"""How far apart two recorded arrays are."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .recorder import sample_positions
from .recording import RecordedValue


class Tolerance(NamedTuple):
    rtol: float
    atol: float


#: By the start of the dtype's name. Integers and booleans must be equal.
TOLERANCES = {
    "float64": Tolerance(1e-9, 1e-12),
    "complex128": Tolerance(1e-9, 1e-12),
    "float32": Tolerance(1e-4, 1e-6),
    "complex64": Tolerance(1e-4, 1e-6),
    "float16": Tolerance(5e-3, 1e-5),
    "bfloat16": Tolerance(3e-2, 1e-5),
    "float8": Tolerance(0.3, 1e-3),
}
EXACT = Tolerance(0, 0)


@dataclass(frozen=True)
class Tolerances:
    """Those of the dtypes, but for what the user has set."""

    rtol: float | None = None
    atol: float | None = None

    def of(self, dtype: str, computed_from: Iterable[str] = ()) -> Tolerance:
        """A result is only as fine as the coarsest dtype that it was computed from."""
        if _default(dtype) is EXACT:
            return EXACT
        rtol, atol = max(map(_default, [dtype, *computed_from]))
        return Tolerance(
            rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol
        )


def _default(dtype: str) -> Tolerance:
    return next((each for name, each in TOLERANCES.items() if dtype.startswith(name)), EXACT)


@dataclass(frozen=True)
class Gap:
    """The place where two arrays are furthest apart."""

    #: The error in units of the tolerance, so that up to 1 they agree.
    excess: float = 0
    #: An index such as `[2, 0]`, or words for a figure or for the type.
    where: str = ""
    old: Any = None
    new: Any = None
    #: None where the types differ.
    absolute: float | None = 0
    relative: float | None = 0
    tolerance: Tolerance = EXACT
    #: The share of the elements, or of the sums, that are beyond the tolerance.
    share: float = 1


def gap(old: RecordedValue, new: RecordedValue, tolerance: Tolerance) -> Gap:
    if old.type != new.type:
        what = "the shape" if old.dtype == new.dtype else "the dtype"
        return Gap(math.inf, what, old.type, new.type, None, None)
    sampled, *others = _gaps(old, new, tolerance)
    # An element tells the user more than a figure does.
    return sampled if sampled.excess > 1 else max(sampled, *others, Gap(), key=lambda g: g.excess)


def common_factor(old: RecordedValue, new: RecordedValue) -> float | None:
    """The number, other than 1, by which every old element is the new one's multiple."""
    if old.type != new.type or old.sample.dtype.kind != "f" or not new.sample.any():
        return None
    if not np.isfinite([old.sample, new.sample]).all():
        return None
    largest = np.argmax(abs(new.sample))
    factor = float(old.sample[largest]) / float(new.sample[largest])
    is_common = np.allclose(old.sample, factor * new.sample, 1e-3, 1e-5 * abs(old.sample[largest]))
    return factor if is_common and np.count_nonzero(new.sample) > 1 and factor != 1 else None


def _gaps(old: RecordedValue, new: RecordedValue, tolerance: Tolerance) -> Iterator[Gap]:
    def element(at: int) -> str:
        index = np.unravel_index(sample_positions(old.size)[at], old.shape)
        return f"[{', '.join(map(str, index))}]" if index else ""

    yield _widest(old.sample, new.sample, tolerance, element)
    if old.sketch is None or new.sketch is None:
        return
    counted = ["the count of NaN", "the count of inf", "the count of -inf"]
    yield _widest(old.not_finite, new.not_finite, EXACT, counted.__getitem__)
    yield _widest(old.range, new.range, tolerance, ["the minimum", "the maximum"].__getitem__)

    length, dim = len(old.sketch), np.argmax(old.shape)
    # Independent errors grow with the root of their number, as do the sums.
    noisier = tolerance._replace(atol=tolerance.atol * math.sqrt(old.size / length))
    sum_of = f"a signed sum of the elements whose index {dim} is {{}} modulo {length}"
    yield _widest(old.sketch, new.sketch, noisier, sum_of.format)


def _widest(old: Any, new: Any, tolerance: Tolerance, name_of: Any) -> Gap:
    differs = (old != new) & ((old == old) | (new == new))
    if not differs.any():
        return Gap()
    wide = np.result_type(old, np.float64)
    with np.errstate(all="ignore"):
        absolute = np.where(differs, abs(old.astype(wide) - new.astype(wide)), 0)
        scale = np.maximum(abs(old.astype(wide)), _typical(old.astype(wide)))
        excess = absolute / (tolerance.atol + tolerance.rtol * scale)
        excess = np.where(differs, np.nan_to_num(excess, nan=np.inf, posinf=np.inf), 0)
        at = int(np.argmax(excess))
        relative = absolute[at] / scale[at]
    figures, share = (float(absolute[at]), float(relative)), float(np.mean(excess > 1))
    return Gap(
        float(excess[at]), name_of(at), old[at].item(), new[at].item(), *figures, tolerance, share
    )


def _typical(values: np.ndarray) -> float:
    """An element near zero has the rounding error of its neighbours. The lower quartile, unlike a
    mean, is not swamped by the -1e30 of a mask."""
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    return float(np.sort(sizes)[len(sizes) // 4]) if len(sizes) else 0.0
