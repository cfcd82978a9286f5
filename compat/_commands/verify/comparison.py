"""Compares two recordings call by call, and tells rounding that builds up from a jump."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .closeness import Gap, Tolerance, Tolerances, common_factor, gap
from .pairing import Pairing, pair_calls, pair_leaves
from .recording import RecordedCall, RecordedValue, Recording

#: Rounding that builds up is at most so many times the largest error of the calls before.
_GROWTH = 10
#: And a call cannot make more than this of the largest error in its inputs.
_AMPLIFICATION = 100
#: Rounding that has grown beyond so many tolerances is no longer the same number.
HARMLESS_DRIFT = 100
#: An optimizer magnifies the rounding of at most this share of an array.
_FEW = 0.1
#: The state of an optimizer repeats the keys of the weights.
_LAST_KEY = re.compile(r"\['[^']*'\]$")


class Difference(NamedTuple):
    old: RecordedCall
    new: RecordedCall
    is_input: bool
    path: str
    gap: Gap
    #: If the old array is the new one times a number.
    factor: float | None = None


@dataclass
class Comparison:
    pairing: Pairing
    calls_agreeing: int = 0
    values: int = 0
    values_agreeing: int = 0
    #: Inputs that only one run passed, such as a field that a library has added to its state.
    values_left_out: int = 0
    #: Arrays that agree only since their differences are below the absolute tolerance.
    values_tiny: int = 0
    largest: Difference | None = None
    #: The first difference that built up gradually, and the first that did not.
    drift: Difference | None = None
    jump: Difference | None = None
    #: Whether the inputs of the call that jumped were equal in every bit.
    jump_had_equal_inputs: bool = False
    #: Each pair of arrays is judged once, so a result stands when it returns as an input.
    judged: dict[tuple[RecordedValue, RecordedValue], Gap] = field(default_factory=dict)


def compare(old: Recording, new: Recording, tolerances: Tolerances) -> Comparison:
    def have_same_inputs(first: RecordedCall, second: RecordedCall) -> bool:
        differences = _differences(Comparison(Pairing()), first, second, tolerances, is_input=True)
        return all(each.gap.excess <= 1 for each in differences)

    comparison = Comparison(pair_calls(old, new, have_same_inputs))
    earlier = 0.0
    for pair in comparison.pairing.pairs:
        inputs = _differences(comparison, *pair, tolerances, is_input=True)
        results = _differences(comparison, *pair, tolerances, is_input=False)
        given = max((each.gap.excess for each in inputs), default=0)
        for each in inputs + results:
            limit = _GROWTH * earlier
            if not each.is_input:
                limit = min(limit, _AMPLIFICATION * given)
            if each.gap.excess > max(limit, 1) and is_magnified(each):
                limit = HARMLESS_DRIFT
            _count(comparison, each, limit)
        if comparison.jump and comparison.jump.old is pair[0]:
            comparison.jump_had_equal_inputs = given == 0
        worst = max((each.gap.excess for each in inputs + results), default=0)
        comparison.calls_agreeing += worst <= 1
        earlier = max(earlier, worst)
    return comparison


def is_magnified(difference: Difference) -> bool:
    """Adam and its kin divide by the root of a gradient's mean square. So in the few weights whose
    gradient is nearly 0, its rounding decides the step. Such a call returns those squares too."""
    results = difference.old.results
    if difference.is_input or difference.gap.share > _FEW or difference.path not in results:
        return False
    weights, name = results[difference.path], _LAST_KEY.search(difference.path)
    return any(
        value.type == weights.type and value.sample.min() >= 0 < value.sample.max()
        for path, value in results.items()
        if path != difference.path and (not name or path.endswith(name[0]))
    )


def _count(comparison: Comparison, difference: Difference, rounding_limit: float) -> None:
    excess, largest = difference.gap.excess, comparison.largest
    comparison.values += 1
    comparison.values_agreeing += excess <= 1
    if excess > (largest.gap.excess if largest else 0):
        comparison.largest = difference
    if excess > 1 and not comparison.jump:
        if excess > rounding_limit or math.isinf(excess):
            comparison.jump = difference
        elif not comparison.drift:
            comparison.drift = difference


def _differences(
    comparison: Comparison,
    old: RecordedCall,
    new: RecordedCall,
    tolerances: Tolerances,
    is_input: bool,
) -> list[Difference]:
    """One for each leaf, also where it is 0."""
    sources = () if is_input else {value.dtype for value in old.inputs.values()}
    sides = (old.inputs, new.inputs) if is_input else (old.results, new.results)
    differences = []
    for path, first, second in pair_leaves(*sides):
        if first and second:
            found = _gap(comparison, first, second, tolerances.of(first.dtype, sources))
            factor = common_factor(first, second) if found.excess > 1 else None
            differences.append(Difference(old, new, is_input, path, found, factor))
        elif is_input:
            comparison.values_left_out += 1
        else:
            types = (value.type if value else "no such leaf" for value in (first, second))
            found = Gap(math.inf, "the structure", next(types), next(types), None, None)
            differences.append(Difference(old, new, is_input, path, found))
    return differences


def _gap(
    comparison: Comparison, old: RecordedValue, new: RecordedValue, tolerance: Tolerance
) -> Gap:
    if (old, new) not in comparison.judged:
        found = comparison.judged[old, new] = gap(old, new, tolerance)
        if 0 < found.excess <= 1 and abs(old.sample).max() < tolerance.atol:
            comparison.values_tiny += 1
    return comparison.judged[old, new]
