"""What two runs of a program amount to."""

from dataclasses import dataclass, field
from enum import Enum

from .causes import Cause
from .comparison import HARMLESS_DRIFT, Comparison
from .recording import Recording


class Verdict(Enum):
    """Each is an exit code and its headline."""

    SAME = 0, "The numbers are the same."
    ROUNDING = 0, "The numbers are the same, but for rounding that builds up."
    DRIFTED = 1, "The numbers drift apart: rounding builds up, with no jump, until they differ."
    DIFFERENT = 1, "The numbers differ."
    OTHER_CALLS = 1, "The two runs make different calls."
    RUNNER_FAILED = 1, "The program fails under the runner."
    OLD_FAILED = 2, "Not verified: the program fails on the old JAX."
    NOT_REPEATABLE = 2, "Not verified: the program does not agree with itself."
    NOTHING_COMPARED = 2, "Not verified: nothing was compared."

    @property
    def exit_code(self) -> int:
        return self.value[0]

    @property
    def headline(self) -> str:
        return self.value[1]


@dataclass
class Outcome:
    old: Recording
    new: Recording
    #: The runner's `--as`.
    imitated: str
    comparison: Comparison
    #: Of two runs under the runner, if they differ where the old and the new one do.
    with_itself: Comparison | None = None
    causes: list[Cause] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        comparison, parting = self.comparison, self.comparison.pairing.parting
        has_broken_off = self.new.end == "failed" and (not parting or parting[1] is None)
        largest = comparison.largest.gap.excess if comparison.largest else 0
        in_order_of_weight = {
            Verdict.NOT_REPEATABLE: self.with_itself,
            Verdict.DIFFERENT: comparison.jump,
            Verdict.RUNNER_FAILED: has_broken_off and (parting or self.old.end != "failed"),
            Verdict.OTHER_CALLS: parting,
            Verdict.DRIFTED: largest > HARMLESS_DRIFT,
            Verdict.OLD_FAILED: self.old.end == "failed",
            Verdict.NOTHING_COMPARED: not comparison.values,
            Verdict.ROUNDING: comparison.drift,
        }
        return next((each for each, holds in in_order_of_weight.items() if holds), Verdict.SAME)
