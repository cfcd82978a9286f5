"""python -m conformance CHECKOUT: score compat against JAX's own tests at tag jax-v0.3.17."""

import argparse
import os
import sys
from pathlib import Path

import compat

from .running import run_method
from .suites import SUITES


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of JAX at tag jax-v0.3.17")
    parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
    parser.add_argument(
        "--only", metavar="TEXT", default="", help="run only the methods whose name has TEXT"
    )
    arguments = parser.parse_args()
    arguments.suites = [SUITES[name] for name in arguments.suite or SUITES]
    for suite in arguments.suites:
        if not (arguments.checkout / suite.file).is_file():
            parser.error(f"{arguments.checkout} is no checkout of JAX: it lacks {suite.file}")
    return arguments


def run_suite(suite, checkout, only):
    """The outcome of each method, after printing those that did not pass."""
    from . import loading, report

    def is_run(method):
        return only in method and not suite.why_left_out(method)

    file = loading.load(checkout / suite.file, is_run)
    if len(file.methods) != suite.size:
        sys.exit(
            f"{suite.file} has {len(file.methods)} methods, not {suite.size}. "
            f"Is {checkout} at tag jax-v0.3.17?"
        )
    chosen = {method: cases for method, cases in file.methods.items() if only in method}
    outcomes = [run_method(suite, method, cases) for method, cases in chosen.items()]
    report.print_details(suite, file.obstacles, outcomes)
    return outcomes


def main():
    """Succeeds if every method did what its suite expects."""
    arguments = parse_arguments()
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
    compat.install(version="0.3.17")
    from . import report  # It imports JAX, which must wait for the device count.

    report.print_conditions()
    results = [run_suite(suite, arguments.checkout, arguments.only) for suite in arguments.suites]
    print()
    for suite, outcomes in zip(arguments.suites, results):
        report.print_score(suite, outcomes)
    return 1 if any(outcome.surprise for outcomes in results for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
