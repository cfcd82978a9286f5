"""Runs the methods of one test file, and holds each outcome against what is expected."""

import enum
from dataclasses import dataclass, replace

from . import privacy
from .processes import run_file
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
    passes_on_real_release: bool = False
    #: What makes the method private, if anything does.
    private_uses: tuple[str, ...] = ()


def run_suite(suite, baseline, path, methods):
    def is_run(method):
        return not (suite.why_left_out(method) or (baseline and baseline.why_left_out(method)))

    public_paths = baseline.public_paths if baseline else {}
    return run_file(path, suite.release, list(filter(is_run, methods)), public_paths=public_paths)


def judge(suite, baseline, tree, methods, run):
    """The outcome of each method."""
    if baseline is None:
        return [_outcome(suite, method, run.results.get(method)) for method in methods]
    uses, outcomes = privacy.private_uses(tree, baseline.public_paths), []
    for method in methods:
        if reason := baseline.why_left_out(method):
            outcomes.append(Outcome(method, Status.LEFT_OUT, reason))
            continue
        result = run.results.get(method)
        if result and result.skipped:  # it does not on the real release, so this is a failure
            result = replace(result, problems=[f"It skips itself: {result.skipped}"])
        outcome = _outcome(suite, method, result)
        outcomes.append(
            replace(outcome, passes_on_real_release=True, private_uses=tuple(uses[method]))
        )
    return outcomes


def _outcome(suite, method, result):
    """A method passes if none of its cases fails and at least one runs."""
    if reason := suite.why_left_out(method):
        return Outcome(method, Status.LEFT_OUT, reason)
    expected = suite.expected_failures(method)
    for traceback in result.problems:
        if not any(failure.explains(traceback) for failure in expected):
            return Outcome(method, Status.FAILED, "fails for no listed reason", surprise=traceback)
    if result.problems:
        failure = next(one for one in expected if one.explains(result.problems[0]))
        return Outcome(method, Status.FAILED, failure.text, failure.kind)
    if result.skipped:
        return Outcome(method, Status.SKIPPED, f"skips itself: {result.skipped}")
    surprise = f"It passes, but is listed as one that {expected[0].text}." if expected else ""
    return Outcome(method, Status.PASSED, surprise=surprise)
