"""Arguments of `scan` and `fix`. Importing this needs neither the `migrate` extra nor JAX."""

import argparse
import importlib
import os
import sys
from typing import Any

from ..._runtime.installation import parse_version
from ..environment_record import how_to_add, recorded_version
from ..run.arguments import parse_release
from .rules import Rule, Selection

_EXTRA_PACKAGES = ("libcst", "pathspec")
_EXIT_CODES = "exit codes: 0 nothing left to do, 1 findings, 2 error"


def add_parsers(subparsers: Any) -> None:
    _add_command(subparsers, "scan", "list the uses of removed JAX APIs and of changed behaviour")
    fix = _add_command(subparsers, "fix", "replace removed names in the source files")
    fix.add_argument("--diff", action="store_true", help="print the changes; write nothing")
    fix.add_argument(
        "--check", action="store_true", help="list the files that would change; write nothing"
    )


def _add_command(subparsers: Any, name: str, summary: str) -> argparse.ArgumentParser:
    rules = "\n".join(f"  {rule.code}  {rule.summary}" for rule in Rule)
    parser = subparsers.add_parser(
        name,
        help=summary,
        description=f"{summary.capitalize()}.",
        epilog=f"rules:\n{rules}\n\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a .py file, a notebook, a folder, or - for stdin"
    )
    for option, effect in (("--select", "apply only"), ("--ignore", "leave out")):
        parser.add_argument(
            option,
            type=_rule_prefixes,
            action="extend",
            default=[],
            metavar="CODES",
            help=f"{effect} these rules: codes or prefixes, separated by commas",
        )
    parser.add_argument(
        "--as",
        dest="version",
        type=parse_release,
        help=(
            "the JAX release that the code was written for (default: what `setup` recorded, or "
            "else inferred from the names that it uses)"
        ),
    )
    parser.add_argument("--output-format", choices=("text", "json"), default="text")
    parser.set_defaults(handler=_run, migration_command=name)
    return parser


def _rule_prefixes(text: str) -> list[str]:
    prefixes = [prefix.strip().upper() for prefix in text.split(",")]
    for prefix in prefixes:
        if not prefix or not any(rule.code.startswith(prefix) for rule in Rule):
            raise argparse.ArgumentTypeError(f"no rule matches {prefix!r}; --help lists the rules")
    return prefixes


def _run(args: argparse.Namespace) -> int:
    try:
        for package in _EXTRA_PACKAGES:
            importlib.import_module(package)
        from . import commands
    except ImportError as error:  # one of them is missing, or too old
        if (error.name or "").partition(".")[0] not in _EXTRA_PACKAGES:
            raise
        message = f"needs the migrate extra: {how_to_add('migrate')}"
        print(f"jax-compat {args.migration_command} {message}", file=sys.stderr)
        return 2

    try:
        version = args.version or recorded_version()
        written_for = parse_version(version) if version else None
    except ValueError as error:
        print(f"jax-compat {args.migration_command}: {error}", file=sys.stderr)
        return 2
    selection = Selection(tuple(args.select), tuple(args.ignore), written_for)
    as_json = args.output_format == "json"
    try:
        if args.migration_command == "scan":
            return commands.scan(args.paths, selection, as_json=as_json)
        return commands.fix(
            args.paths, selection, as_json=as_json, diff=args.diff, check=args.check
        )
    except BrokenPipeError:  # as after `| head`; Python would fail again on flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
