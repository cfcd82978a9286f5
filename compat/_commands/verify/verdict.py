"""What two runs of a program amount to."""

from dataclasses import dataclass, field
from enum import Enum

from .causes import Cause
from .closeness import Tolerances
from .findings import Findings
from .recording import Recording


class Verdict(Enum):
    """Each is an exit code and its headline."""

    SAME = 0, "The numbers are the same."
    ROUNDING = 0, "The numbers are the same, but for rounding that builds up."
    DRIFTED = 1, "The numbers drift apart: rounding builds up until they differ."
    DIFFERENT = 1, "The numbers differ."
    OTHER_CALLS = 1, "The two runs make different calls."
    RUNNER_FAILED = 1, "The program fails under the runner."
    OLD_FAILED = 2, "Not verified: the program fails on the old JAX."
    NOT_REPEATABLE = 2, "Not verified: the program does not agree with itself."
    NOTHING_COMPARED = 2, "Not verified: nothing was compared."
    INCOMPLETE = 2, "Not verified: some calls of the old run were never compared."

    @property
    def exit_code(self) -> int:
        return self.value[0]

    @property
    def headline(self) -> str:
        return self.value[1]


@dataclass
class Outcome:
    old: Recording
    #: The runner's `--as`.
    imitated: str | None
    findings: Findings
    tolerances: Tolerances = field(default_factory=Tolerances)
    #: Of a second new run, if it does not find what the first one found.
    again: Findings | None = None
    causes: list[Cause] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_failed_in_a_thread(self) -> bool:
        """Only where the old run is known to have gone as far without that."""
        old, new = self.old, self.findings.new
        is_known = "thread_error" in old.also and old.end == "finished"
        return is_known and len(new.thread_errors) > len(old.thread_errors)

    @property
    def verdict(self) -> Verdict:
        findings = self.findings
        has_failed_early = findings.only_old or self.old.end != "failed"
        has_failed = findings.new.end == "failed" and has_failed_early
        in_order_of_weight = {
            Verdict.NOT_REPEATABLE: self.again,
            Verdict.DIFFERENT: findings.first,
            Verdict.OTHER_CALLS: findings.parting,
            Verdict.RUNNER_FAILED: has_failed or self.has_failed_in_a_thread,
            Verdict.DRIFTED: findings.counts["drifted"],
            Verdict.OLD_FAILED: self.old.end == "failed",
            Verdict.NOTHING_COMPARED: not findings.counts["compared"],
            Verdict.INCOMPLETE: findings.only_old,
            Verdict.ROUNDING: findings.drift,
        }
        return next((each for each, holds in in_order_of_weight.items() if holds), Verdict.SAME)
