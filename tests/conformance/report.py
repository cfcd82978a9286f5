"""What a run prints."""

import os
import textwrap
from collections import Counter, defaultdict
from importlib.metadata import version

from . import privacy
from .reasons import Kind
from .running import Status

#: Of more methods that were not run for one reason, only the count is printed.
_MOST_NAMED = 20


def print_conditions(release):
    print(f"JAX {version('jax')}, 8 CPU devices, compat installed as {release}. The harness:")
    cases = os.environ.get("JAX_NUM_GENERATED_CASES", "10")
    conditions = [
        f"samples {cases} cases of each generated family",
        "matches the types of exceptions, not their wording",
        "makes VaryingResultWarning an error except for pmap, as xmap refused such a result",
        "runs a test of both pmap's Python and its C++ version once, as compat has one pmap",
        "runs a file one statement at a time, and lists those that raise",
    ]
    if release == "0.3.17":
        conditions.append(
            "reports a GPU to the donation tests, which would skip themselves on a CPU"
        )
    else:
        conditions.append("tells a test that Shardy is off, unless the test has turned it on")
        conditions.append(f"runs the methods that pass on the real release. {privacy.RULE}")
    for condition in conditions:
        print(_wrapped(f"- {condition}", 0))


def print_details(suite, baseline, run, outcomes):
    print(f"\n{suite.file}")
    print(_wrapped(f"supplied by the harness: {', '.join(run.supplied)}", 2))
    if baseline and baseline.public_paths:
        pairs = (
            f"{old.removeprefix('jax._src.')}={new}" for old, new in baseline.public_paths.items()
        )
        print(_wrapped(f"names of jax._src taken from their public paths: {', '.join(pairs)}", 2))
    for obstacle in run.obstacles:
        print(_wrapped(f"could not run {obstacle}", 2))
    for status in (Status.FAILED, Status.SKIPPED, Status.LEFT_OUT):
        by_reason = defaultdict(list)
        for outcome in outcomes:
            if outcome.status is status:
                by_reason[outcome.reason].append(outcome)
        for reason, group in by_reason.items():
            print(_wrapped(f"{len(group)} {status.value}: {reason}", 2))
            if status is Status.FAILED or len(group) <= _MOST_NAMED:
                print(*(f"      {_labelled(outcome)}" for outcome in group), sep="\n")
    for outcome in outcomes:
        if outcome.surprise:
            print(f"UNEXPECTEDLY {outcome.status.name}: {_labelled(outcome)}\n{outcome.surprise}")


def _labelled(outcome):
    if not outcome.passes_on_real_release:
        return outcome.method
    uses = ", ".join(use.removeprefix("jax._src.") for use in outcome.private_uses[:3])
    return f"{outcome.method} ({f'private: {uses}' if uses else 'public'})"


def print_real_release(suite, run):
    for obstacle in run.obstacles:
        print(_wrapped(f"could not run {obstacle}", 2))
    for method, result in run.results.items():
        if result.problems:
            print(f"FAILED ON THE REAL RELEASE: {method}\n{result.problems[0]}")
    passed = sum(not (result.problems or result.skipped) for result in run.results.values())
    print(f"{suite.file}: {passed} of {len(run.results)} methods pass on JAX {suite.release}")


def print_score(suite, outcomes):
    statuses = Counter(outcome.status for outcome in outcomes)
    counts = ", ".join(f"{statuses[status]} {status.value}" for status in Status)
    print(f"{suite.file}: {counts}, of {len(outcomes)} methods")
    if real := [outcome for outcome in outcomes if outcome.passes_on_real_release]:
        public = [outcome for outcome in real if not outcome.private_uses]
        print(f"  of those that pass on the real release: {_share(real)}")
        print(f"  of the public ones among them: {_share(public)}")
    kinds = Counter(outcome.kind for outcome in outcomes)
    for kind in filter(kinds.get, Kind):
        print(f"  {kinds[kind]} failed on {kind.value}")


def _share(outcomes):
    passed = sum(outcome.status is Status.PASSED for outcome in outcomes)
    return (
        f"{passed} of {len(outcomes)} passed ({passed / len(outcomes):.1%})" if outcomes else "none"
    )


def _wrapped(text, indent):
    margin = " " * indent
    return textwrap.fill(text, 100, initial_indent=margin, subsequent_indent=margin + "  ")
