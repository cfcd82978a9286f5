"""What the processes of the new run have found, as they write it down and as `verify` reads it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .closeness import Gap
from .recording import RecordedCall, Recording, Run, call_of


@dataclass(frozen=True)
class Difference:
    is_input: bool
    path: str
    gap: Gap
    #: If the old array is the new one times a number.
    factor: float | None = None
    #: A few elements of the new array, to see whether another run repeats them.
    elements: list[float] = field(default_factory=list)
    #: Whether the gap is the sum of an input's errors over the calls so far.
    is_summed: bool = False

    @property
    def weight(self) -> tuple[bool, float]:
        relative = self.gap.relative
        return self.gap.excess > 1, float("inf") if relative is None else relative


@dataclass
class Judgement:
    """Of one pair of calls."""

    #: That of the old call.
    number: int
    #: Of the arrays: "compared" and "agreeing"; "left_out", as only one run passed them;
    #: "summarised"; "drifted" too far; with "unmeasured" noise; inputs that have "cancelled";
    #: and results in which the inputs' rounding is "magnified".
    counts: Counter[str] = field(default_factory=Counter)
    #: The paths of the results that agree only since they are mostly noise.
    noisy: list[str] = field(default_factory=list)
    largest: Difference | None = None
    first: Difference | None = None
    drift: Difference | None = None

    def add(self, difference: Difference) -> None:
        self.counts.update(compared=1, agreeing=int(difference.gap.excess <= 1))
        if difference.gap.excess > 1:
            self.first = self.first or difference
        if difference.gap.excess and (not self.largest or difference.weight > self.largest.weight):
            self.largest = difference

    def as_data(self) -> dict[str, Any]:
        data = asdict(replace(self, counts=Counter())) | {"counts": dict(self.counts)}
        return json.loads(json.dumps(data, default=str))  # JSON has no complex numbers

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Judgement":
        for name in ("largest", "first", "drift"):
            data[name] = data[name] and Difference(**data[name] | {"gap": Gap(**data[name]["gap"])})
        data["counts"] = Counter(data["counts"])
        return cls(**data)


@dataclass(frozen=True)
class Pair:
    old: RecordedCall
    new: RecordedCall
    judgement: Judgement


@dataclass
class Findings:
    new: Run = field(default_factory=Run)
    #: In the old run's order.
    pairs: list[Pair] = field(default_factory=list)
    #: The calls of each run that have no partner.
    only_old: list[RecordedCall] = field(default_factory=list)
    only_new: list[RecordedCall] = field(default_factory=list)
    #: The first old and new calls that are not alike. None stands for the end of a run.
    parting: tuple[RecordedCall | None, RecordedCall | None] | None = None
    #: The lines that computed outside any watched call, each with the number of calls before.
    unwatched: dict[str, int] = field(default_factory=dict)

    @property
    def counts(self) -> Counter[str]:
        return sum((pair.judgement.counts for pair in self.pairs), Counter())

    @property
    def noisy(self) -> list[str]:
        paths = ((pair.old.title, path) for pair in self.pairs for path in pair.judgement.noisy)
        return list(dict.fromkeys(f"{path} of {title}" for title, path in paths))

    @property
    def first(self) -> Pair | None:
        return next((pair for pair in self.pairs if pair.judgement.first), None)

    @property
    def drift(self) -> Pair | None:
        return next((pair for pair in self.pairs if pair.judgement.drift), None)

    @property
    def largest(self) -> Pair | None:
        found = [(p.judgement.largest.weight, p) for p in self.pairs if p.judgement.largest]
        return max(found, key=lambda each: each[0])[1] if found else None


def read_findings(file: Path, old: Recording) -> Findings:
    findings, paired, tentative = Findings(), dict[int, Pair](), list[Pair]()
    new, own_extras, of_daemons = findings.new, list[RecordedCall](), list[RecordedCall]()
    for line in file.read_bytes().split(b"\n")[:-1] if file.exists() else ():
        entry = json.loads(line)
        if "unwatched" in entry:
            findings.unwatched[entry["unwatched"]] = len(new.calls)
        elif "call" not in entry:
            new.take_in(entry)
        else:
            new.calls.append(call := call_of(entry, len(new.calls) + 1))
            if entry["call"] == "parting":
                expected = entry["expected"] and old.calls[entry["expected"] - 1]
                findings.parting = findings.parting or (expected, call)
            elif entry["call"] in ("paired", "tentative"):
                judgement = Judgement.from_data(entry["judgement"])
                pair = Pair(old.calls[judgement.number - 1], call, judgement)
                paired.update({judgement.number: pair} if entry["call"] == "paired" else {})
                tentative += [pair] * (entry["call"] == "tentative")
            if entry["call"] != "paired" and not call.by_library:
                (of_daemons if entry["is_daemon"] else own_extras).append(call)
    kinds = {(call.title, call.thread): call for call in of_daemons}
    cut_off = {kind for kind, call in kinds.items() if _may_be_cut_off(call, old, new)}
    own_extras += [call for call in of_daemons if (call.title, call.thread) not in cut_off]
    for pair in tentative:  # no call with the right inputs has come, so this was its partner
        paired.setdefault(pair.old.number, pair)
    findings.pairs = [paired[number] for number in sorted(paired)]
    partners = {pair.new for pair in findings.pairs}
    findings.only_old = [call for call in old.calls if call.number not in paired]
    findings.only_new = [call for call in new.calls if call not in partners]
    findings.parting = findings.parting or _parting_at_the_end(
        findings, [call for call in own_extras if call not in partners and old.end == "finished"]
    )
    return findings


def _may_be_cut_off(call: RecordedCall, old: Recording, new: Run) -> bool:
    """A daemon thread that is still running at the end has come as far as chance let it."""
    threads = {each.thread for each in old.calls if each.title == call.title}
    alive = old.alive
    if not (threads and alive):
        threads, alive = {call.thread}, new.alive
    # Nothing is known of the threads of a child process.
    processes = {each.partition(".")[0] for each in alive or ()}
    return any(each in (alive or ()) or each.partition(".")[0] not in processes for each in threads)


def _parting_at_the_end(
    findings: Findings, extras: list[RecordedCall]
) -> tuple[RecordedCall | None, RecordedCall | None] | None:
    missed = [call for call in findings.only_old if not call.by_library]
    if findings.new.end == "finished" and (missed or extras):
        return next(iter(missed), None), next(iter(extras), None)
    return None
