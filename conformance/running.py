"""Runs the methods of one test file, and holds each outcome against what is expected."""

import enum
import unittest
from dataclasses import dataclass

from .reasons import Kind


class Status(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    LEFT_OUT = "left out"


@dataclass(frozen=True)
class Outcome:
    method: str
    status: Status
    reason: str = ""
    #: Of a failure that was expected.
    kind: Kind | None = None
    #: What went otherwise than the suite says, if anything did.
    surprise: str = ""


def run_method(suite, method, cases):
    """A method passes if none of its cases fails and at least one runs."""
    if reason := suite.why_left_out(method):
        return Outcome(method, Status.LEFT_OUT, reason)
    if not cases:
        return _unexplained(method, "Its class could not be defined.")
    result = unittest.TestResult()
    unittest.TestSuite(cases).run(result)
    expected = next((failure for failure in suite.failures if failure.covers(method)), None)

    if problems := result.errors + result.failures:
        for case, traceback in problems:
            if expected is None or not expected.explains(traceback):
                return _unexplained(method, f"{case}\n{traceback}")
        return Outcome(method, Status.FAILED, expected.text, expected.kind)
    if len(result.skipped) == len(cases):
        _, own_words = result.skipped[0]
        return Outcome(method, Status.SKIPPED, f"skips itself: {own_words}")
    surprise = f"It passes, but is listed as one that {expected.text}." if expected else ""
    return Outcome(method, Status.PASSED, surprise=surprise)


def _unexplained(method, details):
    return Outcome(method, Status.FAILED, "fails for no listed reason", surprise=details)
