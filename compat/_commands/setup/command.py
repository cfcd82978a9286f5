"""`setup`, step by step: read the repository, plan the environment, and make it."""

import argparse
import functools
import os
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from . import conda_names, kernel, making, readiness, reading, report, scope
from .errors import SetupError
from .plan import Options, make_plan
from .progress import Progress
from .target import JaxChoice
from .uv import Uv


def set_up(arguments: argparse.Namespace, own_version: str) -> int:
    """Gives the exit code."""
    folder, script = scope.split(arguments.folder)
    if arguments.platform and not arguments.dry_run:
        raise SetupError("--platform only plans for another machine, so it needs --dry-run")
    python = arguments.python
    options = Options(
        JaxChoice() if arguments.jax is None else JaxChoice.parse(arguments.jax),
        os.path.abspath(python) if python and os.sep in python else python,
        arguments.version,
        arguments.date,
        reading.read_arguments(arguments.added),
        arguments.without,
        arguments.kernel,
        arguments.platform,
    )
    _check_options_for_jax(options)
    with tempfile.TemporaryDirectory() as scratch, Progress() as progress:
        uv = Uv(Path(scratch), progress.step)
        progress.stage("Reading the repository")
        conda = functools.cache(lambda: conda_names.fetch(uv))
        repository = reading.read_repository(
            folder, script, conda, arguments.imported, options.added, arguments.kernel
        )
        if script:
            repository = scope.narrowed(repository, script)
        if not arguments.dry_run:
            making.check_is_free(repository.folder, replace=arguments.replace)
        progress.stage("Choosing releases")
        plan = make_plan(uv, repository, options)
        _print(progress, report.describe(plan))
        if arguments.dry_run:
            _print(progress, report.after_dry_run(plan, uv.built))
            return 0
        command = [repository.script or "." if script else ".", *_options_of(arguments)]
        outcome = making.make_environment(uv, plan, own_version, command, progress)
        _print(progress, report.after_check(repository, outcome))
        older = readiness.jax_without_obstacles(repository, outcome)
        if older and not options.jax.version:
            _print(progress, report.before_older_jax(plan, older))
            uv = Uv(Path(tempfile.mkdtemp(dir=scratch)), progress.step)
            try:
                progress.stage("Choosing releases")
                options = replace(options, jax=replace(options.jax, version=older))
                plan = make_plan(uv, repository, options)
                _print(progress, report.describe(plan))
                outcome = making.make_environment(uv, plan, own_version, command, progress)
                _print(progress, report.after_check(repository, outcome))
            except SetupError as error:
                _print(progress, f"The first environment stays, because that failed: {error}")
    title = kernel.register(repository.folder / making.ENVIRONMENT) if arguments.kernel else None
    obstacles = readiness.obstacles(repository, outcome)
    _print(progress, report.next_step(repository, folder, title, obstacles, outcome))
    return 1 if obstacles else 0


def _check_options_for_jax(options: Options) -> None:
    """`--with` can stand for the repository's own line for JAX, but installs no other JAX."""
    advice = "--jax picks the JAX to install, as in `--jax 0.6.2,cuda12`"
    if "jax" in map(str.lower, options.without):
        raise SetupError(f"--without does not take jax. {advice}")
    for name in [*(need.name for need in options.added), *options.without]:
        if re.fullmatch(r"jax(lib|.(cuda|rocm).*)?|libtpu.*", name, re.IGNORECASE):
            print(f"Note: --with and --without do not decide which {name} is installed. {advice}.")


def _options_of(arguments: argparse.Namespace) -> list[str]:
    given = {
        "--jax": [arguments.jax],
        "--python": [arguments.python],
        "--as": [arguments.version],
        "--date": [arguments.date and f"{arguments.date:%F}"],
        "--with": arguments.added,
        "--without": arguments.without,
        "--import": arguments.imported,
    }
    words = [word for flag, values in given.items() for v in values if v for word in (flag, v)]
    return words + ["--kernel"] * arguments.kernel


def _print(progress: Progress, text: str) -> None:
    progress.clear()
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`. Python would flush once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
