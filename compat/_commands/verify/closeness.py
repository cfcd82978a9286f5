"""Whether two arrays are further apart than rounding explains."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from .recorder.summary import is_float, may_be_masked, sample_positions, typical_size
from .values import type_text

#: Moving a call's inputs does not show that a release has changed its `exp` or `tanh`. So many
#: units in the last place of a float32 or float64 are allowed for that.
IMPLEMENTATION = 64
#: So many elements are worked on at a time.
_PIECE = 1 << 16


@dataclass(frozen=True)
class Tolerances:
    """What the user allows beside the noise."""

    rtol: float | None = None
    atol: float | None = None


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
    #: The error that was allowed there, and whether that rests on measured noise.
    tolerance: float = 0
    is_measured: bool = False


def unit_of(dtype: Any) -> float:
    """The relative size of a unit in the last place; 0 for an integer."""
    return float(ml_dtypes.finfo(dtype).eps) if is_float(np.dtype(dtype)) else 0.0


def is_narrow(unit: float) -> bool:
    return unit > unit_of(np.float32)


def fixed_tolerance(unit: float) -> float:
    """The relative error that is allowed where no noise can be measured."""
    return 4 * unit if is_narrow(unit) else 1e-4 if unit == unit_of(np.float32) else 1e-9


def index_in(shape: tuple[int, ...]) -> Callable[[int], str]:
    return lambda at: f"[{', '.join(map(str, np.unravel_index(at, shape)))}]" if shape else ""


class Check:
    """Two flat arrays. The elements that are not plainly close stay suspect until `hear` has been
    told of enough noise."""

    def __init__(
        self,
        old: np.ndarray,
        new: np.ndarray,
        tolerances: Tolerances,
        name_of: Callable[[int], str],
        *,
        before: np.ndarray | None = None,
        sums_of: tuple[np.dtype, float] | None = None,
        outliers: float = 0,
    ) -> None:
        """`before` is the input of which they are an update. If they are sums, `sums_of` has the
        elements' type, and the size that stands in for each sum's own. A share of
        `outliers` may be beyond the tolerance."""
        self._outliers = outliers * old.size
        self._old, self._new, self._before = old, new, before
        self._tolerances, self._name_of = tolerances, name_of
        dtype, self._size = sums_of or (old.dtype, 0.0)
        self._unit = unit_of(dtype)
        self._tiny = float(ml_dtypes.finfo(dtype).tiny) if self._unit else 0.0
        if dtype == np.float16:  # the others flush their subnormal numbers to zero
            self._tiny *= self._unit
        self._sample = sample_positions(old.size)
        self._typical = self._size or typical_size(old[self._sample])
        self._typical_change = self._size or typical_size(self._change(old, before, self._sample))
        self._share = IMPLEMENTATION * min(self._unit, unit_of(np.float32))
        self.is_unmeasured = self.has_moved = False
        self._find_suspects()

    def _find_suspects(self) -> None:
        """If there is none, the worst element takes their place."""
        suspects, worst = [], (0.0, 0)
        for start in range(0, self._old.size, _PIECE):
            piece = slice(start, start + _PIECE)
            excess = _ratio(self._error(piece), self._floor(piece))
            suspects.append(start + np.flatnonzero(excess > 1))
            worst = max(worst, (excess.max(), start + int(excess.argmax())))
        self._at = np.concatenate(suspects) if worst[0] > 1 else np.array([worst[1]])
        self._errors, self._allowed = self._error(self._at), self._floor(self._at)
        self._noise = np.zeros(len(self._at), self._errors.dtype)
        self._sample_noise = np.zeros(len(self._sample))
        self._last: list[np.ndarray] = []

    @property
    def agrees(self) -> bool:
        return bool((self._errors > self._allowed + self._noise).sum() <= self._outliers)

    def use_fixed_tolerance(self, unit: float = 0) -> None:
        """`unit` is that of the narrowest type that the values may have been computed in."""
        if self._unit:
            self._share = fixed_tolerance(max(unit, self._unit))
            self._allowed, self.is_unmeasured = self._floor(self._at), True

    def allow_stragglers(self) -> None:
        """The fixed tolerance, if that is enough and only a few elements need it."""
        if not (self.agrees or is_narrow(self._unit)) and 8 * len(self._at) <= self._old.size:
            before = self._share, self._allowed, self.is_unmeasured
            self.use_fixed_tolerance()
            if not self.agrees:
                self._share, self._allowed, self.is_unmeasured = before

    def hear(
        self,
        moved: np.ndarray,
        before: np.ndarray | None,
        weight: float,
        bend: bool = False,
        jumps: bool = False,
    ) -> None:
        """Takes in what a run on moved inputs gave. `weight` times its deviation is allowed.

        With `bend`, runs come in pairs with opposite moves, and only the sum of their deviations
        counts: what is left is the rounding within the call.

        With `jumps`, the values are steps, as integers always are. A larger move would not make a
        step larger, and one element's step says nothing of another.
        """
        jumps = jumps or not self._unit
        with np.errstate(all="ignore"):
            self.has_moved = self.has_moved or any(
                _differ(moved[at], self._new[at]).any() for at in (self._sample, slice(None))
            )
            deviations = [
                self._change(moved, before, at) - self._change(self._new, self._before, at)
                for at in (self._at, self._sample)
            ]
            if bend and (jumps or not self._last):
                self._last = deviations
                return
            if bend:
                deviations = [(first + second) / 2 for first, second in zip(self._last, deviations)]
            self._last, weight = [], 2 if jumps else weight
            noise, sampled = (weight * np.nan_to_num(abs(d), posinf=0) for d in deviations)
            self._sample_noise = np.maximum(self._sample_noise, sampled)
            # A few runs may by chance leave one element of many almost unmoved.
            others = np.sort(self._sample_noise[~may_be_masked(self._old[self._sample])])
            usual = 2 * others[(len(others) - 1) // 4] if not jumps and len(others) > 8 else 0
            is_old_value = ~_differ(_wide(moved[self._at]), _wide(self._old[self._at]))
            noise = np.where(is_old_value & ~np.isfinite(self._errors), np.inf, noise)
            self._noise = np.maximum(self._noise, np.maximum(noise, usual))

    def sampled(self, values: np.ndarray | None) -> np.ndarray:
        """Zeros for None."""
        return np.zeros(len(self._sample)) if values is None else values[self._sample].astype(float)

    def samples(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Of the old array, the new one, what they update, and what is allowed with no noise."""
        old, new, before = map(self.sampled, (self._old, self._new, self._before))
        return old, new, before, self._floor(self._sample)

    @property
    def has_few_suspects(self) -> bool:
        return 32 * int((self._errors > self._allowed + self._noise).sum()) <= self._old.size

    @property
    def is_mostly_noise(self) -> bool:
        """Whether most elements agree just since a tenth of them, or of their updates, is noise."""
        size = np.maximum(abs(self._change(self._old, self._before, self._at)), self._size)
        return self.has_moved and 2 * int((10 * self._errors > size).sum()) > self._old.size

    def gap(self) -> Gap:
        allowed = self._allowed + self._noise
        excess = _ratio(self._errors, allowed)
        worst = int(excess.argmax())
        if not (error := float(self._errors[worst])) or (self._outliers and self.agrees):
            return Gap()
        at = int(self._at[worst])
        old, new = self._old[at].item(), self._new[at].item()
        size = self._size or max(abs(old), self._typical)
        relative = error / size if size and math.isfinite(size) else math.inf
        figures = error, relative, float(allowed[worst]), self.has_moved
        return Gap(float(excess[worst]), self._name_of(at), old, new, *figures)

    @staticmethod
    def _change(values: np.ndarray, before: np.ndarray | None, at: Any) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _wide(values[at]) if before is None else _wide(values[at]) - _wide(before[at])

    def _error(self, at: Any) -> np.ndarray:
        with np.errstate(all="ignore"):
            old, new = _wide(self._old[at]), _wide(self._new[at])
            if not self._unit:  # large integers may differ where their floats do not
                return np.maximum(abs(old - new), self._old[at] != self._new[at])
            error = abs(old - new)
            if not np.isfinite(error).all():
                error = np.where(np.isfinite(error), error, np.where(_differ(old, new), np.inf, 0))
            return error

    def _floor(self, at: Any) -> np.ndarray:
        """What is allowed with no noise: the value's last place, and a share of its change."""
        size = abs(_wide(self._old[at]))
        if not self._unit:
            return np.zeros_like(size)
        change = size if self._before is None else abs(self._change(self._old, self._before, at))
        if self._size:
            size = change = np.full_like(size, self._size)
        with np.errstate(all="ignore"):
            last_place = self._unit * (1 if is_narrow(self._unit) else 2) * size
            floor = last_place + self._share * np.maximum(change, self._typical_change) + self._tiny
            rtol, atol = self._tolerances.rtol, self._tolerances.atol
            if rtol or atol:
                given = (atol or 0) + (rtol or 0) * np.maximum(size, self._typical)
                floor = np.maximum(floor, given)
        return floor if np.isfinite(floor).all() else np.nan_to_num(floor, posinf=0)


def _wide(values: np.ndarray) -> np.ndarray:
    if is_float(values.dtype):
        return values if values.dtype.itemsize >= 4 else values.astype(np.float32)
    return values.astype(np.float64)


def _differ(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return (old != new) & ((old == old) | (new == new))


def _ratio(errors: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.fmax(errors / allowed, 0)  # 0 / 0 and inf / inf agree


def fixed_gap(old: np.ndarray, new: np.ndarray, unit: float = 0) -> Gap:
    """Of two whole arrays, with no measuring."""
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        types = (type_text(each.dtype, each.shape) for each in (old, new))
        what = "the shape" if old.dtype == new.dtype else "the dtype"
        return Gap(math.inf, what, next(types), next(types), None, None)
    if not old.size:
        return Gap()
    check = Check(old.reshape(-1), new.reshape(-1), Tolerances(), index_in(old.shape))
    check.use_fixed_tolerance(unit)
    return check.gap()


def relative_errors(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Signed, of a sample of the elements. One near zero counts as a smallish one."""
    at = sample_positions(old.size)
    first, second = _wide(old.flat[at]), _wide(new.flat[at])
    with np.errstate(all="ignore"):
        errors = (second - first) / np.maximum(abs(first), typical_size(first))
    return np.where(_differ(first, second), np.where(np.isfinite(errors), errors, 1), 0)


def common_factor(old: np.ndarray, new: np.ndarray) -> float | None:
    """The number, other than 1, by which every old element is the new one's multiple."""
    if not is_float(old.dtype) or old.dtype.kind == "c":
        return None
    old, new = _wide(old), _wide(new)
    if np.count_nonzero(new) < 2 or not (np.isfinite(old).all() and np.isfinite(new).all()):
        return None
    largest = np.argmax(abs(new))
    factor = float(old[largest]) / float(new[largest])
    close = min(1e-3, abs(factor - 1) / 10)
    is_common = np.allclose(old, factor * new, close, close * abs(old[largest]) / 100)
    return factor if is_common and factor != 1 else None
