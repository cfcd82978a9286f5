"""The `jax-compat` command. Each folder has a subcommand, which starts in its `arguments.py`."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from .._interruption import ending_cleanly


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation of one of our options may be an option of the program being run.
        super().__init__(**{"allow_abbrev": False, **options})

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    with ending_cleanly():
        arguments = _parser().parse_args(argv)
        return arguments.handler(arguments)


def _parser() -> argparse.ArgumentParser:
    # These imports are slow enough to be interrupted.
    from .port import arguments as port
    from .run import arguments as run
    from .scan_and_fix import arguments as scan_and_fix
    from .setup import arguments as setup
    from .verify import arguments as verify

    parser = _Parser(
        prog="jax-compat",
        description=(
            "Run old parallel JAX code on today's JAX, or migrate it. The usual order of the "
            "commands is setup, run, verify, scan, fix, port."
        ),
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, title="commands")
    setup.add_parser(subparsers)
    run.add_parser(subparsers)
    verify.add_parser(subparsers)
    scan_and_fix.add_parsers(subparsers)
    port.add_parser(subparsers)
    return parser
