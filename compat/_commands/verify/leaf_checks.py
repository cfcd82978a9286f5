"""Holds one array of the new run against the recorded one, whole or by its summary."""

import math
from collections.abc import Callable

import numpy as np

from .averages import Averages
from .closeness import Check, Gap, Tolerances, common_factor, index_in
from .noise import Probe
from .recorder.arrays import distinct_rows, have_same_bits
from .recorder.summary import is_float, sample_positions
from .values import RecordedValue, type_text

_COUNTS = ("the count of NaN", "the count of inf", "the count of -inf")
#: Drift is uneven, so it may move this share of the updates further than the probes do.
_OUTLIERS = 0.25


class LeafCheck:
    def __init__(
        self,
        old: RecordedValue,
        new: np.ndarray,
        shape: tuple[int, ...],
        tolerances: Tolerances,
        before: Callable[[], np.ndarray | None] = lambda: None,
        drift_before: Callable[[], np.ndarray] | None = None,
    ) -> None:
        """`new` is what this process holds of an array of that `shape`. `before` finds the input
        that it updates. `drift_before` is given if any input has drifted. It finds the error of the
        updated one at the places of a summary's sample."""
        self._old, self._mismatch = old, mismatch(old, new.dtype, shape, new.shape)
        self._checks: dict[str, Check] = {}
        self._parts: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._before: np.ndarray | None = None
        self._averages: Averages | None = None
        if self._mismatch:
            return
        if old.is_whole:
            whole = old.whole()
            # Where both repeat one row, that row stands for all.
            self._rows = max(len(np.atleast_1d(distinct_rows(each))) for each in (whole, new))
            olds = self._view(whole)
        news = self._view(new)
        if not old.is_whole:
            olds = {name: old.part(name) for name in news}
            # The inputs' drift widens the sums' tolerance, but it cancels in an element's update.
            if drift_before and not have_same_bits(olds["sums"], news["sums"]):
                if before() is None:
                    del olds["sample"]
                else:
                    olds["sample"] = (olds["sample"] + drift_before()).astype(old.dtype)
        self._parts = {name: (olds[name], news[name]) for name in olds}
        for name, (first, second) in self._parts.items():
            if have_same_bits(first, second):
                continue
            self._before = before() if name in ("whole", "sample") else self._before
            self._checks[name] = Check(
                first,
                second,
                tolerances,
                self._namer(name),
                before=self._elements(name, self._before),
                sums_of=(old.dtype, old.size_of_a_sum()) if name == "sums" else None,
                outliers=_OUTLIERS if drift_before and name == "sample" else 0,
            )

    @property
    def is_equal(self) -> bool:
        return not (self._mismatch or self._checks)

    @property
    def has_same_type(self) -> bool:
        return not self._mismatch

    @property
    def needs_noise(self) -> bool:
        return not (self._agrees_on_average and all(each.agrees for each in self._checks.values()))

    @property
    def has_few_suspects(self) -> bool:
        return self._agrees_on_average and all(c.has_few_suspects for c in self._checks.values())

    @property
    def _agrees_on_average(self) -> bool:
        return not self._averages or self._averages.agrees

    @property
    def has_moved(self) -> bool:
        return any(check.has_moved for check in self._checks.values())

    @property
    def is_unmeasured(self) -> bool:
        return any(check.is_unmeasured for check in self._checks.values())

    @property
    def is_mostly_noise(self) -> bool:
        return any(check.is_mostly_noise for check in self._checks.values())

    def check_averages(self, unit: float) -> None:
        """Besides each element. `unit` is that of the narrowest type that it is computed in."""
        is_real = is_float(self._old.dtype) and self._old.dtype.kind != "c"
        if is_real and "whole" in self._checks:
            self._averages = Averages(*self._checks["whole"].samples(), unit=unit)

    def hear(self, moved: np.ndarray, before: np.ndarray | None, probe: Probe, jumps: bool) -> None:
        for name, part in self._view(moved).items():
            if check := self._checks.get(name):
                updated = self._elements(name, before)
                check.hear(part, updated, probe.weight, probe.bend, jumps)
                if self._averages and not probe.for_few:
                    self._averages.hear(check.sampled(part), check.sampled(updated), probe.pair)

    def use_fixed_tolerance(self, unit: float) -> None:
        for check in self._checks.values():
            check.use_fixed_tolerance(unit)

    def allow_stragglers(self) -> None:
        if "whole" in self._checks:
            self._checks["whole"].allow_stragglers()

    def gap(self) -> Gap:
        gaps = [self._mismatch or Gap(), *(check.gap() for check in self._checks.values())]
        # An element tells the user more than a sum does, and comes first.
        gaps += [self._averages.gap(self._sample_namer)] if self._averages else []
        return next((g for g in gaps if g.excess > 1), max(gaps, key=lambda gap: gap.excess))

    def factor(self) -> float | None:
        pair = self._parts.get("whole") or self._parts.get("sample")
        return common_factor(*pair) if pair else None

    def drift(self) -> float:
        """The usual relative error of an element, as a summary's sums show it."""
        if "sums" not in self._checks or not (size := self._old.size_of_a_sum()):
            return 0.0
        old, new = self._parts["sums"]
        return math.sqrt(np.mean(abs(old - new) ** 2)) / size

    def _view(self, values: np.ndarray) -> dict[str, np.ndarray]:
        if not self._old.is_whole:
            return self._old.summary_of(values)
        return {"whole": np.atleast_1d(values)[: self._rows].reshape(-1)}

    def _elements(self, name: str, values: np.ndarray | None) -> np.ndarray | None:
        if values is None or name not in ("whole", "sample"):
            return None
        is_whole = name == "whole"
        return self._view(values)[name] if is_whole else values.flat[self._old.sample_positions()]

    def _sample_namer(self, at: int) -> str:
        return self._namer("whole")(sample_positions(self._parts["whole"][0].size)[at])

    def _namer(self, part: str) -> Callable[[int], str]:
        index = index_in(self._old.held)
        namers: dict[str, Callable[[int], str]] = {
            "whole": index,
            "sample": lambda at: index(self._old.sample_positions()[at]),
            "not_finite": _COUNTS.__getitem__,
            "range": ("the minimum", "the maximum").__getitem__,
            "sums": "sum {} of its summary".format,
        }
        return namers[part]


def mismatch(
    old: RecordedValue, dtype: np.dtype, shape: tuple[int, ...], held: tuple[int, ...]
) -> Gap | None:
    for what, first, second in [
        ("the dtype" if old.dtype != dtype else "the shape", old.shape, shape),
        ("the part that this process holds", old.held, held),
    ]:
        if (old.dtype, first) != (dtype, tuple(second)):
            types = type_text(old.dtype, first), type_text(dtype, second)
            return Gap(math.inf, what, *types, None, None)
    return None
