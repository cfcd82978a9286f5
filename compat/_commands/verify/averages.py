"""Whether an array is further off on average than rounding explains.

One element needs a wide margin over its noise, since a few runs say little of it. In a narrow type,
real faults fit into that margin. An average over many elements varies far less, and needs less.
"""

from collections.abc import Callable

import numpy as np

from .closeness import Gap
from .recorder.summary import may_be_masked

#: With fewer distinct values, an average is little steadier than one element.
_LEAST_ELEMENTS = 16
#: So many times the noise's own size and bias are allowed.
_MARGIN = 1.5


class Averages:
    """Of a sample of a result: the size of its errors, and their bias, which is how much they make
    the result larger or smaller. A scaled gradient is all bias, while rounding has almost none."""

    def __init__(
        self, old: np.ndarray, new: np.ndarray, before: np.ndarray, floor: np.ndarray, unit: float
    ) -> None:
        """`before` is what the result updates, or zeros. `floor` is what each element may be off by
        with no noise, and `unit` that of the narrowest type that they are computed in."""
        self._old, self._new, self._before = old, new, before
        self._counts = np.isfinite(old) & np.isfinite(new) & np.isfinite(before)
        self._counts &= ~may_be_masked(old)
        self._is_enough = len(np.unique(old[self._counts])) >= _LEAST_ELEMENTS
        self._change = self._between((old + new) / 2, before)
        self._errors = self._averages(self._between(old, new))
        self._size = _mean(abs(self._change))
        # A release may round a constant or a shared factor, which no moved input shows.
        least = max(_mean(floor[self._counts]), unit * self._size)
        self._allowed, self._noise = np.full(2, least), 0.0
        self._unpaired: dict[int, np.ndarray] = {}

    def hear(self, moved: np.ndarray, before: np.ndarray, pair: int | None) -> None:
        """Takes in a run on inputs that moved by one unit, or one of a `pair` with larger, opposite
        moves. Their sum leaves just the ties that they have tipped."""
        deviation = self._between(moved, self._new) - self._between(before, self._before)
        if pair is None:
            size, bias = self._averages(deviation)
            self._noise = max(self._noise, size)
            # A bias that is smaller than the noise may be a rounded constant, magnified.
            allowed = [_MARGIN * size, max(_MARGIN * bias, size)]
        elif pair in self._unpaired:
            allowed = list(_MARGIN * self._averages(self._unpaired.pop(pair) + deviation))
        else:
            self._unpaired[pair] = deviation
            return
        self._allowed = np.maximum(self._allowed, allowed)

    @property
    def agrees(self) -> bool:
        """Where a tenth of a result is noise, releases differ in how much of it they make."""
        can_tell = self._is_enough and 0 < 10 * self._noise < self._size
        return not can_tell or bool((self._errors <= self._allowed).all())

    def gap(self, name_of: Callable[[int], str]) -> Gap:
        """It shows an element with about the average error."""
        if self.agrees:
            return Gap()
        worse = int((self._errors / self._allowed).argmax())
        error, allowed = float(self._errors[worse]), float(self._allowed[worse])
        nearest = abs(abs(self._between(self._old, self._new)) - error).argmin()
        at = int(np.flatnonzero(self._counts)[nearest])
        where, size = f"on average, as at {name_of(at)}", _mean(abs(self._old[self._counts]))
        values = float(self._old[at]), float(self._new[at])
        return Gap(error / allowed, where, *values, error, error / (size or error), allowed, True)

    def _between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num((first - second)[self._counts], posinf=0, neginf=0)

    def _averages(self, errors: np.ndarray) -> np.ndarray:
        return np.array([_mean(abs(errors)), abs(_mean(errors * np.sign(self._change)))])


def _mean(values: np.ndarray) -> float:
    """The largest tenth is cut down to the rest, since a tie makes a few elements jump."""
    if not values.size:
        return 0.0
    most = np.sort(abs(values))[9 * (values.size - 1) // 10]
    return float(values.clip(-most, most).mean())
