"""`setup`, step by step: read the repository, plan the environment, and make it."""

import argparse
import contextlib
import functools
import os
import sys
import tempfile
from pathlib import Path

from . import conda_names, kernel, making, reading, report
from .plan import Options, make_plan
from .progress import Progress
from .target import JaxChoice
from .uv import Uv


def set_up(arguments: argparse.Namespace, own_version: str) -> None:
    python = arguments.python
    options = Options(
        JaxChoice() if arguments.jax is None else JaxChoice.parse(arguments.jax),
        os.path.abspath(python) if python and os.sep in python else python,
        arguments.version,
        arguments.date,
        reading.read_arguments(arguments.added),
        arguments.without,
        arguments.kernel,
    )
    progress = Progress()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        stack.callback(progress.clear)
        uv = Uv(Path(scratch), progress.step)
        progress.stage("Reading the repository")
        conda = functools.cache(lambda: conda_names.fetch(uv))
        repository = reading.read_repository(arguments.folder, None, conda)
        if not arguments.dry_run:
            making.check_is_free(repository.folder, replace=arguments.replace)
        progress.stage("Choosing releases")
        plan = make_plan(uv, repository, options)
        _print(progress, report.describe(plan))
        if arguments.dry_run:
            return _print(progress, report.after_dry_run(plan, uv.built))
        progress.stage(f"Installing {len(plan.releases)} packages")
        making.make_environment(uv, plan, own_version)
    title = kernel.register(repository.folder / making.ENVIRONMENT) if arguments.kernel else None
    _print(progress, report.next_step(repository, arguments.folder, title))


def _print(progress: Progress, text: str) -> None:
    progress.clear()
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`. Python would flush once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
