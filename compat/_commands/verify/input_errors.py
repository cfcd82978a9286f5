"""What a fixed tolerance cannot tell of an input's error: whether it matters, or adds up.

The code that made an input ran unwatched, so its noise is not known.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .closeness import (
    IMPLEMENTATION,
    Gap,
    common_factor,
    fixed_tolerance,
    index_in,
    relative_errors,
    unit_of,
)
from .recorder.summary import is_float, sample_positions, typical_size
from .recording import RecordedCall
from .trial import distance_of, few_of
from .values import RecordedValue

#: An error may grow to so many fixed tolerances, within a call or over many.
MOST_GROWTH = 100
#: So many units in the last place of a steady error are taken for rounding, and are not summed.
_STEADY_ROUNDING = 16


def is_far_off(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether most elements of a result are off by more than an error may grow to."""
    most = min(MOST_GROWTH * max(fixed_tolerance(unit_of(old.dtype)), 1e-4), 0.5)
    return bool(np.median(abs(relative_errors(old, new))) > most)


def beyond_rounding(old: np.ndarray, new: np.ndarray) -> Gap | None:
    """If most elements of an input are further off than a few operations would round them."""
    errors, allowed = relative_errors(old, new), IMPLEMENTATION * unit_of(old.dtype)
    return _gap(old, new, errors, allowed) if np.median(abs(errors)) > allowed else None


def has_cancelled(old: np.ndarray, new: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    """Whether an input looks like what rounding leaves of a sum that cancels: both runs' values
    are unrelated, and about zero beside the call's other inputs."""
    if np.median(abs(relative_errors(old, new))) < 0.1 or common_factor(old.ravel(), new.ravel()):
        return False
    scale = max((typical_size(each) for each in others if is_float(each.dtype)), default=0)
    # One number shows no pattern, and may be a small rate.
    units = IMPLEMENTATION if old.size > 1 else 4
    allowed = units * min(unit_of(old.dtype), unit_of(np.float32)) * scale
    return bool(abs(old).max() <= allowed and abs(new).max() <= allowed)


class Bias:
    """Sums the signed errors of state that the program changes between calls. Handing back the
    old results erases each one, but in a plain run they add up."""

    def __init__(self) -> None:
        #: By dtype and shape, and then by place: the name and a few elements of the last result.
        self._results: dict[object, dict[object, tuple[str, np.ndarray]]] = {}
        self._sums: dict[object, tuple[str, np.ndarray]] = {}

    def note_result(
        self, call: RecordedCall, path: str, old: RecordedValue, new: np.ndarray
    ) -> None:
        if is_float(old.dtype) and old.size:
            alike = self._results.setdefault((old.dtype, old.held), {})
            alike[call.title, call.called_at, path] = old.name, few_of(new)

    def add(self, call: RecordedCall, path: str, old: RecordedValue, new: np.ndarray) -> Gap:
        """The input's summed error, against the fixed tolerance."""
        key, unit = (call.title, call.called_at, path, old.held), unit_of(old.dtype)
        last, total = self._sums.get(key, ("", np.zeros(1)))
        errors, few = relative_errors(whole := old.whole(), new), few_of(new)
        is_steady = abs(errors) > _STEADY_ROUNDING * unit
        # An input that stays the same has its error only once, however often it is passed.
        is_state = is_steady.any() and any(
            name == old.name or (old.name != last and distance_of(few, result) < 0.1)
            for name, result in self._results.get((old.dtype, old.held), {}).values()
        )
        total = total + errors * is_steady * is_state
        self._sums[key] = old.name, total
        return _gap(whole, new, total, fixed_tolerance(unit)) if is_state else Gap()


def _gap(old: np.ndarray, new: np.ndarray, errors: np.ndarray, allowed: float) -> Gap:
    """At the worst of a sample's relative errors."""
    worst = int(abs(errors).argmax())
    at, relative = sample_positions(old.size)[worst], float(abs(errors[worst]))
    first, second = old.flat[at].item(), new.flat[at].item()
    size = max(abs(first), typical_size(old))
    gap = Gap(relative / allowed, index_in(old.shape)(at), first, second, relative * size, relative)
    return replace(gap, tolerance=allowed * size)
