"""What a run prints."""

import textwrap
from collections import Counter, defaultdict

import jax

from .jtu import CASES_PER_FAMILY
from .private_names import supplied
from .reasons import Kind
from .running import Status

#: Of more methods with one reason, only the count is printed.
_MOST_NAMED = 20


def print_conditions():
    print(f"JAX {jax.__version__}, 8 CPU devices, compat installed as 0.3.17. The harness:")
    for condition in (
        "reports a GPU to the donation tests, which would skip themselves on a CPU",
        f"samples {CASES_PER_FAMILY} cases of each generated family",
        "matches the types of exceptions, not their wording",
        "makes VaryingResultWarning an error, as 0.3.17 refused such a result",
        "runs a file one statement at a time, and lists those that raise",
        f"supplies these private names: {', '.join(supplied())}",
    ):
        print(_wrapped(f"- {condition}", 0))


def print_details(suite, obstacles, outcomes):
    print(f"\n{suite.file}")
    for obstacle in obstacles:
        print(_wrapped(f"could not run {obstacle}", 2))
    for status in (Status.FAILED, Status.SKIPPED, Status.LEFT_OUT):
        by_reason = defaultdict(list)
        for outcome in outcomes:
            if outcome.status is status:
                by_reason[outcome.reason].append(outcome.method)
        for reason, methods in by_reason.items():
            print(_wrapped(f"{len(methods)} {status.value}: {reason}", 2))
            if len(methods) <= _MOST_NAMED:
                print(*(f"      {method}" for method in methods), sep="\n")
    for outcome in outcomes:
        if outcome.surprise:
            print(f"UNEXPECTEDLY {outcome.status.name}: {outcome.method}\n{outcome.surprise}")


def print_score(suite, outcomes):
    statuses = Counter(outcome.status for outcome in outcomes)
    counts = ", ".join(f"{statuses[status]} {status.value}" for status in Status)
    print(f"{suite.file}: {counts}, of {len(outcomes)} methods")
    kinds = Counter(outcome.kind for outcome in outcomes)
    for kind in filter(kinds.get, Kind):
        print(f"  {kinds[kind]} failed on {kind.value}")


def _wrapped(text, indent):
    margin = " " * indent
    return textwrap.fill(text, 100, initial_indent=margin, subsequent_indent=margin + "  ")
