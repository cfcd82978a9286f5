"""Which call of one run is which of the other, and which leaf."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from .recording import RecordedCall, RecordedValue, Recording


@dataclass
class Pairing:
    pairs: list[tuple[RecordedCall, RecordedCall]] = field(default_factory=list)
    #: Calls of a library's that only one run made, since the library's releases differ.
    left_out: list[RecordedCall] = field(default_factory=list)
    #: The first old and new calls that are not alike. None stands for the end of a run.
    parting: tuple[RecordedCall | None, RecordedCall | None] | None = None


def pair_calls(
    old: Recording, new: Recording, agree: Callable[[RecordedCall, RecordedCall], bool]
) -> Pairing:
    """Lines are not compared, so that an edited script can be held against its recording."""
    pairing = Pairing()
    ours, theirs = (deque(call for call in run.calls if call.main_thread) for run in (old, new))
    old_titles = {call.title for call in ours}
    while ours or theirs:
        first, second = (calls[0] if calls else None for calls in (ours, theirs))
        if first and second and first.title == second.title:
            pairing.pairs.append((ours.popleft(), theirs.popleft()))
        elif (first is None and old.end != "finished") or (second is None and new.end == "stopped"):
            break
        elif second and second.by_library and second.title not in old_titles:
            pairing.left_out.append(theirs.popleft())
        elif first and first.by_library and (second or new.end == "finished"):
            pairing.left_out.append(ours.popleft())
        elif second and second.by_library:
            pairing.left_out.append(theirs.popleft())
        else:
            pairing.parting = first, second
            return pairing
    _pair_other_threads(old, new, agree, pairing)
    return pairing


def _pair_other_threads(
    old: Recording,
    new: Recording,
    agree: Callable[[RecordedCall, RecordedCall], bool],
    pairing: Pairing,
) -> None:
    """Their order is chance, so a call's partner is the first with the same inputs."""
    ours, theirs = ([call for call in run.calls if not call.main_thread] for run in (old, new))
    is_whole = old.end == new.end == "finished"
    for must_agree in (True, False) if is_whole else (True,):
        for call in list(ours):
            alike = (other for other in theirs if other.title == call.title)
            if partner := next((o for o in alike if not must_agree or agree(call, o)), None):
                pairing.pairs.append((call, partner))
                ours.remove(call)
                theirs.remove(partner)
    pairing.pairs.sort(key=lambda pair: pair[0].number)
    pairing.left_out += ours + theirs
    own = [next((call for call in calls if not call.by_library), None) for calls in (ours, theirs)]
    if is_whole and any(own):
        pairing.parting = own[0], own[1]


def pair_leaves(
    old: dict[str, RecordedValue], new: dict[str, RecordedValue]
) -> list[tuple[str, RecordedValue | None, RecordedValue | None]]:
    """By path, or in order where a library has only renamed its containers."""
    shapes = [[value.shape for value in side.values()] for side in (old, new)]
    if old.keys() != new.keys() and shapes[0] == shapes[1]:
        return list(zip(old, old.values(), new.values()))
    return [(path, old.get(path), new.get(path)) for path in {**old, **new}]
