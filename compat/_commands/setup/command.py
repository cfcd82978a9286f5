"""`setup`, step by step: read the repository, plan the environment, and make it."""

import argparse
import os
import tempfile
from pathlib import Path

from . import making, reading, report
from .plan import Options, make_plan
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
    )
    repository = reading.read_repository(arguments.folder)
    if not arguments.dry_run:
        making.check_is_free(repository.folder, replace=arguments.replace)
    with tempfile.TemporaryDirectory() as scratch:
        uv = Uv(Path(scratch))
        plan = make_plan(uv, repository, options)
        print(report.describe(plan), flush=True)
        if arguments.dry_run:
            print(f"\nThis would install {len(plan.releases)} packages. Nothing was written.")
            return
        print(f"\nInstalling {len(plan.releases)} packages ...", flush=True)
        making.make_environment(uv, plan, own_version)
    print(report.next_step(repository, arguments.folder))
