"""The arguments and the report of `jax-compat setup`."""

import argparse
import functools
import os
import shlex
import tempfile
import textwrap
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import __version__
from .._environments.errors import SetupError
from .._environments.record import how_to_add
from .run import parse_release

if TYPE_CHECKING:
    from .._environments.plan import Plan


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "setup",
        help="make an environment with today's JAX for an old repository",
        description="Make FOLDER/.venv with today's JAX, jax-compat and the repository's "
        "dependencies. Pure-Python packages keep their old releases.",
    )
    add = parser.add_argument
    add("folder", metavar="FOLDER", nargs="?", default=".", type=Path, help="default: this one")
    add("--dry-run", action="store_true", help="only show what would be installed")
    add("--jax", help="release, accelerator or both, as in 0.6.2,cuda12 (default: newest, CPU)")
    add("--python", help="the version or path of the Python to use (default: one that suits JAX)")
    add("--as", dest="version", type=parse_release, help="the JAX that the code was written for")
    add("--date", type=_day, help="the day that decides what is not pinned (default: last commit)")
    add("--with", dest="added", metavar="REQUIREMENT", action="append", default=[],
        help="install this too, in place of the repository's own line for it")  # fmt: skip
    add("--without", metavar="NAME", action="append", default=[], help="leave this package out")
    add("--replace", action="store_true", help="replace FOLDER/.venv if it exists")
    parser.set_defaults(handler=functools.partial(_setup, parser))


def _day(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%Y-%m-%d").replace(hour=23, minute=59, tzinfo=timezone.utc)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day such as 2022-06-30") from None


def _setup(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    try:
        from .._environments import making, reading
        from .._environments.plan import Options, make_plan
        from .._environments.target import JaxChoice
        from .._environments.uv import Uv
    except ModuleNotFoundError as error:
        parser.error(f"it needs {error.name}: {how_to_add('setup')}")
    try:
        python = arguments.python
        options = Options(
            JaxChoice() if arguments.jax is None else JaxChoice.parse(arguments.jax),
            os.path.abspath(python) if python and os.sep in python else python,
            arguments.version,
            arguments.date,
            reading.read_arguments(arguments.added),
            arguments.without,
        )
        repository = reading.read_repository(arguments.folder)
        if not arguments.dry_run:
            making.check_is_free(repository.folder, replace=arguments.replace)
        with tempfile.TemporaryDirectory() as scratch:
            uv = Uv(Path(scratch))
            plan = make_plan(uv, repository, options)
            print(_describe(plan), flush=True)
            if arguments.dry_run:
                print(f"\nThis would install {len(plan.releases)} packages. Nothing was written.")
                return 0
            print(f"\nInstalling {len(plan.releases)} packages ...", flush=True)
            making.make_environment(uv, plan, __version__)
    except SetupError as error:
        parser.error(str(error))
    enter = (
        "" if repository.folder == Path.cwd() else f"cd {shlex.quote(str(arguments.folder))} && "
    )
    program = making.program_in(Path(making.ENVIRONMENT), "jax-compat")
    print(f"Made {making.ENVIRONMENT}, and {reading.OUR_REQUIREMENTS} to reproduce it. Next:\n")
    print(f"  {enter}{program} run {shlex.quote(repository.script or 'SCRIPT')}")
    return 0


def _describe(plan: "Plan") -> str:
    target = plan.target
    lines = [
        f"Written for JAX {plan.old_version} (--as). What is not pinned is as of {plan.date:%F}.",
        f"Gets {target.jax} on Python {target.python_version}.",
        "\nChanged:",
    ]
    rows = [(f"{c.name} {c.before} -> {c.after}", c.reason) for c in plan.changes]
    width = min(50, max(len(change) for change, _ in rows))
    lines += [f"  {change:{width}}  {reason}" for change, reason in rows]
    if plan.kept:
        kept = "  ".join(str(release).replace(" @ ", "@") for release in plan.kept)
        wrapper = textwrap.TextWrapper(100, "  ", "  ", break_on_hyphens=False)
        lines += ["\nKept:", *wrapper.wrap(kept)]
    if plan.notes:
        lines += ["\nNotes:", *(f"  {note}" for note in plan.notes)]
    return "\n".join(lines)
