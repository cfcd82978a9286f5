"""Makes the environment of a plan: the whole of it, or nothing."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..._interruption import postponed
from ..environment_record import write_record
from . import own_copy
from .errors import SetupError
from .plan import EnvironmentPlan
from .reading.repository import OUR_REQUIREMENTS
from .uv import Uv, UvError

ENVIRONMENT = ".venv"
_HEADER = "# Written by `jax-compat setup`"


def program_in(environment: Path, name: str) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin") / name


def check_is_free(folder: Path, *, replace: bool) -> None:
    environment, requirements = folder / ENVIRONMENT, folder / OUR_REQUIREMENTS
    if os.path.lexists(environment) and not replace:
        raise SetupError(f"{environment} exists already; --replace makes a new one in its place")
    if os.path.lexists(environment) and not (environment / "pyvenv.cfg").exists():
        raise SetupError(f"{environment} is not a virtual environment; move it away first")
    if requirements.exists() and not requirements.read_bytes().startswith(_HEADER.encode()):
        raise SetupError(f"{requirements} was not written by jax-compat; move it away first")


def make_environment(uv: Uv, plan: EnvironmentPlan, own_version: str) -> None:
    folder = plan.repository.folder
    try:
        with _folder_beside(folder / ENVIRONMENT) as aside:
            environment = aside / "new"
            uv.run("venv", "--no-project", "--relocatable", "--python", plan.target.python,
                   "--prompt", folder.name, environment)  # fmt: skip
            uv.python = str(program_in(environment, "python"))
            uv.install([*plan.releases, own_copy.pack_wheel(uv.scratch, own_version).as_uri()])
            _check_jax_imports(uv)
            _make_importable(plan, environment)
            write_record(environment, plan.old_version)
            with postponed():  # an environment that is there already has stayed until now
                (folder / OUR_REQUIREMENTS).write_text(_requirements(plan, own_version), "utf-8")
                if os.path.lexists(folder / ENVIRONMENT):
                    (folder / ENVIRONMENT).rename(aside / "old")
                environment.rename(folder / ENVIRONMENT)
    except UvError as error:
        raise SetupError(
            f"installing failed, and nothing was changed:\n{error}\n"
            "`--without` leaves a package out, and `--with` names another release."
        ) from None
    except OSError as error:
        raise SetupError(f"cannot write to {folder}: {error.strerror}") from None


@contextmanager
def _folder_beside(final: Path) -> Iterator[Path]:
    aside = tempfile.TemporaryDirectory(prefix=f"{final.name}-", dir=final.parent)
    try:
        yield Path(aside.name)
    finally:
        with postponed():  # it may hold gigabytes
            aside.cleanup()


def _check_jax_imports(uv: Uv) -> None:
    command = [str(uv.python), "-I", "-c", "import jax"]
    result = subprocess.run(command, cwd=uv.scratch, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(f"jax does not import, so nothing was changed:\n{result.stderr.strip()}")


def _make_importable(plan: EnvironmentPlan, environment: Path) -> None:
    """As `pip install -e .` would, but that runs the repository's setup.py."""
    (site,) = {*environment.glob("lib/*/site-packages"), *environment.glob("Lib/site-packages")}
    final_site = plan.repository.folder / ENVIRONMENT / site.relative_to(environment)
    lines = [os.path.relpath(root, final_site) for root in plan.repository.import_roots]
    (site / "repository.pth").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _requirements(plan: EnvironmentPlan, own_version: str) -> str:
    reasons = {change.name: f"  # was {change.before}: {change.reason}" for change in plan.changes}
    lines = [
        f"{_HEADER}, for Python {plan.target.python_version}. To install exactly this:",
        f"#   pip install --no-deps -r {OUR_REQUIREMENTS}",
        f"#   jax-compat run --as {plan.old_version} SCRIPT",
        "# Without --no-deps, pip heeds the old packages' upper bounds, and refuses.",
        own_copy.requirement(own_version),
        *(f"{release}{reasons.get(release.name, '')}" for release in plan.releases),
    ]
    return "".join(f"{line}\n" for line in lines)
