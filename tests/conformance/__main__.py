"""Scores compat against JAX's own tests of an old release. `nox -s conformance` runs this."""

import argparse
import re
import sys
from pathlib import Path

from . import baselines, report, running, source
from .suites import SUITES

_TAGS = ", ".join(f"jax-v{release}" for release in SUITES)


def release_of(checkout):
    file = checkout / "jax" / "version.py"
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    found = re.search(r'^_+version_* = "(.+)"', text, re.MULTILINE)
    return found and found[1]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("checkout", type=Path, help=f"a checkout of JAX at one of {_TAGS}")
    parser.add_argument("--suite", action="append", help="such as pjit; default: all")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--only", metavar="TEXT", action="append", help="run only the methods whose name has TEXT"
    )
    choice.add_argument(
        "--real",
        metavar="PYTHON",
        help="run the files on this interpreter's real JAX instead, and store what passes",
    )
    arguments = parser.parse_args()
    arguments.release = release_of(arguments.checkout)
    if arguments.release not in SUITES:
        parser.error(f"{arguments.checkout} is no checkout of JAX at one of {_TAGS}")
    suites = SUITES[arguments.release]
    if unknown := set(arguments.suite or ()) - suites.keys():
        parser.error(
            f"JAX {arguments.release} has no suite {min(unknown)}: try {', '.join(suites)}"
        )
    arguments.suites = [suites[name] for name in arguments.suite or suites]
    for suite in arguments.suites:
        if not (arguments.checkout / suite.file).is_file():
            parser.error(f"{arguments.checkout} is no checkout of JAX: it lacks {suite.file}")
        if arguments.real and suite.size:
            parser.error(f"the suites of JAX {suite.release} are not held against the real release")
        if not (arguments.real or suite.size or baselines.read(suite)):
            parser.error(f"{suite.file} has no results of the real release yet: give --real")
    return arguments


def score(suite, checkout, only):
    """The outcome of each method, after printing those that did not pass."""
    baseline, tree = baselines.read(suite), source.parse(checkout / suite.file)
    methods, size = source.methods(tree), suite.size or baseline.size
    if len(methods) != size:
        sys.exit(
            f"{suite.file} has {len(methods)} methods, not {size}. "
            f"Is {checkout} at tag jax-v{suite.release}?"
        )
    chosen = [method for method in methods if any(text in method for text in only or [""])]
    run = running.run_suite(suite, baseline, checkout / suite.file, chosen)
    outcomes = running.judge(suite, baseline, tree, chosen, run)
    report.print_details(suite, baseline, run, outcomes)
    return outcomes


def measure(suite, checkout, python):
    methods = list(source.methods(source.parse(checkout / suite.file)))
    report.print_real_release(suite, baselines.measure(suite, checkout, methods, python))


def main():
    """Succeeds if every method did what its suite expects."""
    arguments = parse_arguments()
    if arguments.real:
        for suite in arguments.suites:
            measure(suite, arguments.checkout, arguments.real)
        return 0
    report.print_conditions(arguments.release)
    results = [score(suite, arguments.checkout, arguments.only) for suite in arguments.suites]
    print()
    for suite, outcomes in zip(arguments.suites, results):
        report.print_score(suite, outcomes)
    return 1 if any(outcome.surprise for outcomes in results for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
