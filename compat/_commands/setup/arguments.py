"""The arguments of `jax-compat setup`."""

import argparse
import functools
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ... import __version__
from ..environment_record import how_to_add
from ..run.arguments import parse_release
from .errors import SetupError
from .machine import PLATFORMS


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "setup",
        help="make an environment with today's JAX for an old repository",
        description="Make FOLDER/.venv with today's JAX, jax-compat and the repository's "
        "dependencies, and check that they import. Pure-Python packages keep their old releases.",
        epilog="The exit code is 1 if an import of the script fails, and 2 if nothing was made.",
    )
    add = parser.add_argument
    add(
        "folder",
        metavar="FOLDER | SCRIPT",
        nargs="?",
        default=".",
        type=Path,
        help="the old repository, or the one script in it to install for (default: this folder)",
    )
    add("--dry-run", action="store_true",
        help="show what would be installed; dependencies without wheels may be built")  # fmt: skip
    add("--kernel", action="store_true", help="add a Jupyter kernel with the runner on")
    add(
        "--jax",
        help=(
            "the JAX release, its accelerator, or both, as in 0.6.2,cuda12 (default: the "
            "newest release, for this machine's NVIDIA GPU or TPU, or else cpu)"
        ),
    )
    add("--platform", choices=PLATFORMS, help="with --dry-run, plan for another kind of machine")
    add("--python", help="the version or path of the Python to use (default: one that suits JAX)")
    add(
        "--as",
        dest="version",
        type=parse_release,
        help="the JAX release that the code was written for",
    )
    add(
        "--date",
        type=_day,
        help="resolve unpinned packages as on this day (default: the day of the last commit)",
    )
    add("--with", dest="added", metavar="REQUIREMENT", action="append", default=[],
        help="add a requirement, or override the repository's")  # fmt: skip
    add("--without", metavar="NAME", action="append", default=[], help="leave this package out")
    add("--import", dest="imported", metavar="MODULE", action="append", default=[], type=_module,
        help="install and check this module too, as if the code imported it")  # fmt: skip
    add("--replace", action="store_true", help="replace FOLDER/.venv if it exists")
    parser.set_defaults(handler=functools.partial(_handle, parser))


def _day(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%Y-%m-%d").replace(hour=23, minute=59, tzinfo=timezone.utc)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day such as 2022-06-30") from None


def _module(text: str) -> str:
    if not all(part.isidentifier() for part in text.split(".")):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a module")
    return text


def _handle(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    try:
        from .command import set_up
    except ModuleNotFoundError as error:
        parser.error(f"setup needs {error.name}: {how_to_add('setup')}")
    try:
        return set_up(arguments, __version__)
    except SetupError as error:
        parser.error(str(error))
