"""Builds real old releases of JAX. PyPI has no jaxlib before 0.4.13, so conda-forge supplies it."""

import os
import platform
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ..setup.errors import SetupError


@dataclass(frozen=True)
class Recipe:
    released: str
    #: What comes from conda-forge, and then from PyPI beside JAX itself.
    conda: str
    pip: str = ""
    #: Run at each start of its Python.
    sitecustomize: str = ""


#: conda-forge's nearest jaxlib has dropped the function by which JAX 0.2.12 finds its backend.
_OLD_BACKEND = """
import functools
from jaxlib import xla_client

client = functools.cache(functools.partial(xla_client.make_cpu_client, use_tfrt=False))
xla_client.get_local_backend = lambda platform=None: client()
"""
_FOR_0_2 = "python=3.9 jaxlib=0.1.75 numpy<1.22 scipy<1.8"
#: On a machine with a GPU, conda-forge would prefer its CUDA builds. 0.1.75 has none.
_CPU = "jaxlib=*=cpu*"
_FOR_0_3 = f"python=3.10 jaxlib=0.3.15 {_CPU} numpy<1.24 scipy<1.11"

RECIPES = {
    "0.2.12": Recipe("2021-04-01", _FOR_0_2, sitecustomize=_OLD_BACKEND),
    "0.2.21": Recipe("2021-09-23", _FOR_0_2),
    "0.2.28": Recipe("2022-02-01", _FOR_0_2),
    "0.3.15": Recipe("2022-07-22", _FOR_0_3),
    "0.3.17": Recipe("2022-08-31", _FOR_0_3),
    "0.3.25": Recipe("2022-11-14",
                     f"python<3.11 jaxlib>=0.3.22,<=0.3.25 {_CPU} numpy<1.24 scipy<1.11"),
    "0.4.3": Recipe("2023-02-07", f"python=3.10 jaxlib=0.4.3 {_CPU} numpy<1.25 scipy<1.11"),
    "0.4.13": Recipe("2023-06-22", "python=3.11",
                     "jaxlib==0.4.13 numpy<1.26 scipy<1.12 ml_dtypes<0.3"),
    "0.4.23": Recipe("2023-12-13", "python=3.11",
                     "jaxlib==0.4.23 numpy<2 scipy<1.12 ml_dtypes<0.4"),
    "0.4.30": Recipe("2024-06-18", "python=3.11", "jaxlib==0.4.30 numpy<2 scipy<1.14"),
}  # fmt: skip

#: By system and processor, the first of those releases that has a jaxlib there.
_FIRST_RELEASE = {
    ("Linux", "x86_64"): "0.2.12",
    ("Darwin", "x86_64"): "0.2.12",
    ("Darwin", "arm64"): "0.3.15",
    ("Linux", "aarch64"): "0.4.23",
}
_FINISHED = "finished"


def nearest_release(wanted: str) -> str:
    """The nearest of the same series that there is a recipe for, or else the first or the last."""
    *series, micro = (*Version(wanted).release, 0, 0)[:3]
    related = [each for each in RECIPES if list(Version(each).release[:2]) == series]
    if not related:
        return [*RECIPES][0 if series < [0, 2] else -1]
    return min(related, key=lambda release: abs(Version(release).micro - micro))


def releases_to_try(wanted: str) -> list[str]:
    """The best first. A later release of the series is, since it has the names of the wanted one.

    Raises SetupError if this machine has no jaxlib for the best.
    """
    nearest = nearest_release(wanted)
    series = [each for each in RECIPES if Version(each).release[:2] == Version(nearest).release[:2]]
    later = [each for each in series if Version(each) >= Version(wanted)]
    best = later[0] if later else nearest
    machine = platform.system(), platform.machine()
    first = _FIRST_RELEASE.get(machine)
    if not first or Version(best) < Version(first):
        raise SetupError(
            f"there is no jaxlib for JAX {best} on {' '.join(machine)}. Record the program on "
            "Linux on x86-64, such as in a container or WSL, with --record or --save-recorder, and "
            "compare here with --against"
            + f". From --as {first} on, verify works here"
            * bool(first)
        )
    earlier = [each for each in reversed(series) if Version(first) <= Version(each) < Version(best)]
    return [best, *[each for each in RECIPES if Version(each) > Version(best)][:1], *earlier[:1]]


def is_built(prefix: Path) -> bool:
    return (prefix / _FINISHED).exists()


def build(release: str, prefix: Path, also: tuple[str, ...] = ()) -> Path:
    """The interpreter of an environment at `prefix`, which is made unless it is there.

    `also` are more arguments for a `pip install` after JAX's own.
    """
    python, recipe = prefix / "bin/python", RECIPES[release]
    if is_built(prefix):
        return python
    if not shutil.which("micromamba"):
        raise SetupError(
            f"JAX {release} comes from conda-forge, and installing it needs micromamba: see "
            "https://mamba.readthedocs.io. Or give a Python that has the old JAX with "
            "--old-python"
        )
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted attempt has left
    channel = ["--override-channels", "--channel", "conda-forge"]
    _run(
        release, "micromamba", "create", "-qy", "-p", prefix, *channel, "pip", *recipe.conda.split()
    )
    install = [str(python), "-I", "-m", "pip", "install", "-q"]
    _run(release, *install, f"jax=={release}", *recipe.pip.split())
    if also:
        _run(release, *install, *also)
    if recipe.sitecustomize:
        site = next(prefix.glob("lib/python3*/site-packages"))
        (site / "sitecustomize.py").write_text(recipe.sitecustomize, encoding="utf-8")
    _run(release, python, "-I", "-c", "import jax; jax.devices('cpu')")
    (prefix / _FINISHED).touch()
    return python


def _run(release: str, *command: str | Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # a killed pip leaves its files behind
        result = subprocess.run(
            command,
            env={**os.environ, "TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if result.returncode:
        raise SetupError(
            "cannot build JAX "
            f"{release}:\n{(result.stdout + result.stderr).strip()[-2000:]}\n--as picks another "
            "release, and --old-python takes a Python that has the old JAX."
        )
