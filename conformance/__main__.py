"""python -m conformance CHECKOUT: score compat against JAX's own tests at tag jax-v0.3.17."""

import argparse
import os
import sys
import unittest
from collections import Counter
from pathlib import Path

import compat

from .suites import SUITES

TARGET = 0.95


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of JAX at tag jax-v0.3.17")
    parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
    parser.add_argument(
        "--only", metavar="TEXT", help="run the methods whose name has TEXT, counted or not"
    )
    arguments = parser.parse_args()
    arguments.suites = [SUITES[name] for name in arguments.suite or SUITES]
    for suite in arguments.suites:
        if not (arguments.checkout / suite.file).is_file():
            parser.error(f"{arguments.checkout} is no checkout of JAX: it lacks {suite.file}")
    return arguments


def run_method(cases):
    """The outcome over all of a method's cases, and the first traceback if it failed."""
    if not cases:
        return "failed", "Its class could not be defined."
    result = unittest.TestResult()
    unittest.TestSuite(cases).run(result)
    if problems := result.errors + result.failures:
        return "failed", "{}\n{}".format(*problems[0])
    return ("skipped" if len(result.skipped) == len(cases) else "passed"), ""


def run_suite(suite, checkout, only):
    """Print what did not pass and the score; return whether all went as expected."""
    from .loading import load_methods  # It imports JAX, which must wait for the device count.

    wanted = suite.counts if only is None else lambda name: suite.includes(name) and only in name
    methods = load_methods(checkout / suite.file, wanted)
    if only is None and len(methods) != suite.size:
        sys.exit(
            f"{suite.file} has {len(methods)} methods that count, not {suite.size}. "
            f"Is {checkout} at tag jax-v0.3.17?"
        )

    outcomes, surprises = Counter(), 0
    for name, cases in methods.items():
        outcome, details = run_method(cases)
        outcomes[outcome] += 1
        reason = suite.expected_failures.get(name)
        if outcome == "skipped":
            print(f"skipped by JAX itself: {name}")
        elif outcome == "failed" and reason:
            print(f"expected failure: {name} {reason}")
        elif outcome == "failed" or reason:
            surprises += 1
            print(f"UNEXPECTEDLY {outcome.upper()}: {name}\n{details}", flush=True)

    ran = outcomes["passed"] + outcomes["failed"]
    score = outcomes["passed"] / max(ran, 1)
    print(
        f"{suite.name}: {outcomes['passed']} of {ran} methods pass ({score:.1%}); "
        f"JAX itself skips {outcomes['skipped']} more",
        flush=True,
    )
    return not surprises and (only is not None or score >= TARGET)


def main():
    arguments = parse_arguments()
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
    compat.install(version="0.3.17")
    results = [run_suite(suite, arguments.checkout, arguments.only) for suite in arguments.suites]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
