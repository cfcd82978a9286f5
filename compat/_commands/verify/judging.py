"""Judges one call of the new run against its partner in the recording."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import Inspector
from .closeness import Gap, Tolerances, fixed_gap, fixed_tolerance, unit_of
from .findings import Difference, Judgement
from .input_errors import MOST_GROWTH, Bias, beyond_rounding, has_cancelled, is_far_off
from .leaf_checks import LeafCheck
from .pairing import pair_leaves
from .placing import maker_like, with_leaves
from .recorder.arrays import ByIdentity, as_array, bytes_of, distinct_rows, on_host
from .recorder.observer import WatchedCall, spans_processes
from .recorder.summary import is_float
from .recorder.writer import checksum
from .recording import RecordedCall
from .trial import Drift, Experience, Held, Trial, few_of
from .values import RecordedValue, type_text

#: The sum of an input's errors is reported from so many fixed tolerances on.
_LEAST_BIAS = 10


class _Input(NamedTuple):
    old_path: str
    path: str
    old: RecordedValue
    new: Held
    gap: Gap
    #: None if it is the very array that was handed back.
    check: LeafCheck | None

    @property
    def differs(self) -> bool:
        """In its numbers alone."""
        return bool(self.check and self.check.has_same_type and not self.check.is_equal)


class Judge:
    def __init__(self, tolerances: Tolerances, product_unit: float) -> None:
        self._tolerances, self._product_unit = tolerances, product_unit
        self._inspector = Inspector(product_unit)
        self._handed_back, self._bias = ByIdentity(), Bias()
        #: Each summarised result with the checksum of the new one. It stands as an input too.
        self._judged: set[tuple[str, int]] = set()
        #: By the call's title.
        self._experience: dict[str, Experience] = {}

    def hold(self, leaf: Any) -> Held:
        array = as_array(leaf)
        return Held(
            leaf, array.shape, maker_like(leaf), self._handed_back.get(leaf) or on_host(array)
        )

    def has_same_inputs(self, old: RecordedCall, call: WatchedCall) -> bool:
        pairs = sorted(_pairs(old.inputs, call.inputs), key=lambda pair: pair[2].size)
        if not pairs:
            return not (old.inputs or call.inputs)
        return all(self._input_gap(value, held)[0].excess <= 1 for *_, value, held in pairs)

    def has_same_results(self, old: RecordedCall, call: WatchedCall) -> bool:
        results = {path: self.hold(leaf) for path, leaf in call.results.items()}
        pairs = _pairs(old.results, results)
        return all(self._input_gap(value, held)[0].excess <= 1 for *_, value, held in pairs)

    def judge_inputs(self, old: RecordedCall, call: WatchedCall) -> Judgement:
        judgement = Judgement(old.number)
        for each in self._inputs(old, call):
            judgement.add(_difference(True, each.old_path, each.gap, each.check, each.new))
        return judgement

    def judge(
        self,
        old: RecordedCall,
        call: WatchedCall,
        quietly: Callable[[], AbstractContextManager] | None,
    ) -> tuple[Judgement, Any]:
        """Also gives the call's result with the old run's numbers in it.

        The call is run again only within `quietly()`, and never if that is None.
        """
        judgement, inputs = Judgement(old.number), self._inputs(old, call)
        judgement.counts["left_out"] = len(old.inputs) + len(call.inputs) - 2 * len(inputs)
        replaced = {each.path: each.old for each in inputs if each.differs and each.old.is_whole}
        drifts = self._drifts(old, inputs, judgement)
        results = {path: self.hold(leaf) for path, leaf in call.results.items()}
        pairs = _pairs(old.results, results)
        olds = {path: value for _, path, value, _ in pairs}
        trial = Trial(call, olds, results, replaced, drifts, self._inspector, self._tolerances)
        equal = {path for path, check in trial.checks.items() if check.is_equal}
        if quietly and (trial.suspects() or spans_processes(call)):
            with quietly():
                trial.measure(self._experience.setdefault(old.title, Experience()))
        trial.settle()
        self._judge_by_effect(inputs, trial, judgement)

        replacements = {}
        for old_path, path in pair_leaves(_shapes(old.results), _shapes(results)):
            if not (old_path and path):
                judgement.add(
                    _missing(
                        old.results.get(old_path or ""), results.get(path or ""), old_path or path
                    )
                )
                continue
            value, held, check = old.results[old_path], results[path], trial.checks[path]
            judgement.add(_difference(False, old_path, check.gap(), check, held))
            judgement.counts += Counter(
                unmeasured=check.is_unmeasured, summarised=not value.is_whole
            )
            if check.is_mostly_noise and not check.needs_noise:
                judgement.noisy.append(old_path)
            if check.has_same_type and value.is_whole:
                leaf = held.leaf if path in equal else held.make(value.whole())
                self._handed_back.put(leaf, value)
                self._bias.note_result(old, old_path, value, held.values)
                if leaf is not held.leaf:
                    replacements[id(held.leaf)] = leaf
            elif check.has_same_type:
                self._judged.add((value.name, _checksum(held.values)))
        return judgement, with_leaves(call.result, replacements)

    def _inputs(self, old: RecordedCall, call: WatchedCall) -> list[_Input]:
        pairs = _pairs(old.inputs, call.inputs)
        return [_Input(*pair, *self._input_gap(*pair[2:])) for pair in pairs]

    def _drifts(
        self, old: RecordedCall, inputs: list[_Input], judgement: Judgement
    ) -> dict[str, Drift]:
        """Of the inputs that cannot be set back. The judgement hears of errors that build up."""
        drifts = {}
        for each in inputs:
            value, check = each.old, each.check
            if not (check and each.differs and each.gap.excess <= 1 and is_float(value.dtype)):
                continue
            if value.is_whole:
                gap = self._bias.add(old, each.old_path, value, each.new.values)
                tolerances, least = 0 if self._user_allows(gap) else gap.excess, _LEAST_BIAS
            else:
                sample = each.new.values.flat[value.sample_positions()]
                with np.errstate(invalid="ignore"):
                    error = np.nan_to_num(sample - value.part("sample"))
                drifts[each.path], gap = Drift(check.drift(), error), each.gap
                tolerances, least = check.drift() / fixed_tolerance(unit_of(value.dtype)), 1
            if tolerances > least:
                difference = Difference(True, each.old_path, gap, is_summed=value.is_whole)
                judgement.drift = judgement.drift or difference
                judgement.counts["drifted"] += tolerances > MOST_GROWTH
        return drifts

    def _judge_by_effect(self, inputs: list[_Input], trial: Trial, judgement: Judgement) -> None:
        """The check is tighter if an input's error moves a result far, and looser if none."""
        effects = list(trial.effects())
        far = [path for path, *pair in effects if is_far_off(*pair)]
        for each in inputs:
            gap, value, new = each.gap, each.old, each.new
            if each.differs and value.is_whole and is_float(value.dtype):
                if gap.excess <= 1 and far:
                    tight = beyond_rounding(value.whole(), new.values)
                    gap = tight if tight and not self._user_allows(tight) else gap
                elif (
                    gap.excess > 1
                    and has_cancelled(value.whole(), new.values, (x.new.values for x in inputs))
                    and all(fixed_gap(base, own).excess <= 1 for _, base, own in effects)
                ):
                    gap = Gap()
                    judgement.counts["cancelled"] += 1
            judgement.add(_difference(True, each.old_path, gap, each.check, new))
            judgement.counts["summarised"] += not value.is_whole
        judgement.counts["magnified"] += 0 if judgement.first else len(far)

    def _user_allows(self, gap: Gap) -> bool:
        rtol, atol = self._tolerances.rtol or 0, self._tolerances.atol or 0
        return not gap.absolute or gap.absolute <= atol + rtol * gap.absolute / (gap.relative or 1)

    def _input_gap(self, old: RecordedValue, held: Held) -> tuple[Gap, LeafCheck | None]:
        """What made an input ran unwatched, so there is no noise to measure."""
        if isinstance(held.source, RecordedValue) and held.source.name == old.name:
            return Gap(), None
        check = LeafCheck(old, held.values, held.shape, self._tolerances)
        check.use_fixed_tolerance(self._product_unit)
        gap = check.gap()
        if not old.is_whole and (old.name, _checksum(held.values)) in self._judged:
            gap = replace(gap, excess=min(gap.excess, 1))
        return gap, check


def _shapes(arrays: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {path: tuple(each.shape) for path, each in arrays.items()}


def _pairs(
    old: dict[str, RecordedValue], new: dict[str, Held]
) -> list[tuple[str, str, RecordedValue, Held]]:
    """The leaves that both have: the old path and the new, and the old array and the new."""
    paths = pair_leaves(_shapes(old), _shapes(new))
    return [(first, second, old[first], new[second]) for first, second in paths if first and second]


def _checksum(values: np.ndarray) -> int:
    return checksum([bytes_of(distinct_rows(values)).data])


def _difference(
    is_input: bool, path: str, gap: Gap, check: LeafCheck | None, held: Held
) -> Difference:
    if not check or gap.excess <= 1:
        return Difference(is_input, path, gap)
    return Difference(is_input, path, gap, check.factor(), few_of(held.values).tolist())


def _missing(old: RecordedValue | None, new: Held | None, path: Any) -> Difference:
    first = type_text(old.dtype, old.shape) if old else "no such leaf"
    second = type_text(new.values.dtype, new.shape) if new else "no such leaf"
    return Difference(False, path, Gap(math.inf, "the structure", first, second, None, None))
