"""Which call of the old run a call of the new one is, and which leaf."""

import itertools
import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path

from .recording import RecordedCall

#: What two calls must share. Lines are not compared, so that an edited script can be held against
#: its recording.
KEYS: dict[str, Callable[[RecordedCall], Hashable]] = {
    "title": lambda call: call.title,
    "function": lambda call: call.function,
    "order": lambda call: None,
}
#: So many old calls are tried for a call whose order is chance.
_MOST_CANDIDATES = 256


class Pairing:
    """The program's own calls on a main thread pair in order. The rest are loose, and pair by their
    inputs: those of other threads and processes, and those of a library, whose releases differ."""

    def __init__(self, calls: list[RecordedCall], folder: Path, by: str = "title") -> None:
        """The processes of the new run tell each other through `folder` what they have taken."""
        self._key, self._folder = KEYS[by], folder
        self._in_order = defaultdict[str | None, deque[RecordedCall]](deque)
        self._loose: dict[Hashable, dict[str, dict[int, RecordedCall]]] = defaultdict(dict)
        for call in calls:
            if call.order and not call.by_library:
                self._in_order[call.order].append(call)
            else:
                self._loose[self._key(call)].setdefault(call.thread, {})[call.number] = call

    def expected(self, new: RecordedCall) -> RecordedCall | None:
        """The next call that the old run made where the new one is."""
        return next(iter(self._in_order[new.order]), None)

    def take_in_order(self, new: RecordedCall) -> RecordedCall | None:
        old, key = self.expected(new), self._key(new)
        # A library's call can still be it: one side may have the program itself installed.
        if old and self._key(old) == key and not (new.by_library and key in self._loose):
            return self._in_order[new.order].popleft()
        return None

    def candidates(self, new: RecordedCall) -> Iterator[RecordedCall]:
        """The loose calls that are left, starting with the next of each old thread."""
        threads = self._loose.get(self._key(new), {}).values()
        firsts = [list(itertools.islice(calls.values(), _MOST_CANDIDATES)) for calls in threads]
        turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*firsts)))
        for old in turns:
            if (self._folder / str(old.number)).exists():
                self._forget(old)
            else:
                yield old

    def take(self, old: RecordedCall) -> bool:
        """False if another thread or process has been quicker."""
        self._forget(old)
        try:
            os.close(os.open(self._folder / str(old.number), os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return False
        return True

    def _forget(self, old: RecordedCall) -> None:
        self._loose[self._key(old)][old.thread].pop(old.number, None)


def pair_leaves(
    old: Mapping[str, tuple[int, ...]], new: Mapping[str, tuple[int, ...]]
) -> list[tuple[str | None, str | None]]:
    """From the shapes by path. In order, where a library has only renamed its containers."""
    if old.keys() != new.keys() and [*old.values()] == [*new.values()]:
        return list(zip(old, new))
    paths = {**old, **new}
    return [(path if path in old else None, path if path in new else None) for path in paths]
