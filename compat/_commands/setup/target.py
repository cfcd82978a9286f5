"""Today's JAX, and a Python that it runs on."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from .errors import SetupError
from .machine import PLATFORMS, find_accelerator
from .uv import Files, TransientError, Uv, UvError

OLDEST_JAX = "0.4.38"
#: Each later Python has dropped more of what old packages use.
_PREFERRED_MINOR = min(sys.version_info.minor, 12)
_ACCELERATOR = re.compile(r"cpu|tpu|oneapi|(cuda|rocm)\d*(-[\w-]+)?")


@dataclass(frozen=True)
class JaxChoice:
    """What `--jax` says."""

    version: str | None = None
    accelerator: str | None = None

    @classmethod
    def parse(cls, text: str) -> "JaxChoice":
        """`0.6.2`, `cuda12`, `0.6.2,cuda12`, or pip's `jax[cuda12]==0.6.2`."""
        words = [word for word in re.split(r"[\s,\[\]=+]+", text.replace("_", "-")) if word]
        versions = [word for word in words if re.fullmatch(r"\d+(\.\d+)+", word)]
        accelerators = [word for word in words if _ACCELERATOR.fullmatch(word)]
        is_whole = {*words} - {"jax"} == {*versions[:1], *accelerators[:1]}
        if not (is_whole and (versions or accelerators)):
            raise SetupError(
                f"{text!r} is not a release, an accelerator or both, as in 0.6.2, tpu, 0.6.2,cuda12"
            )
        if versions and Version(versions[0]) < Version(OLDEST_JAX):
            raise SetupError(
                f"jax-compat needs JAX {OLDEST_JAX} or newer. To say that the code was written "
                f"for {versions[0]}, use --as"
            )
        return cls(versions[0] if versions else None, accelerators[0] if accelerators else None)


@dataclass(frozen=True)
class Target:
    jax_version: str
    accelerator: str | None
    #: The path of the interpreter, and its version.
    python: str
    python_version: Version
    #: A key of `PLATFORMS`, if it is not for this machine.
    platform: str | None
    #: Why it has that accelerator, or none.
    reason: str

    @property
    def jax(self) -> str:
        extra = f"[{self.accelerator}]" if self.accelerator else ""
        return f"jax{extra}=={self.jax_version}"


def choose_target(uv: Uv, choice: JaxChoice, python: str | None, platform: str | None) -> Target:
    """Without a version, the newest JAX that there is, for `python` if one is given."""
    wanted = f"jaxlib=={choice.version}" if choice.version else f"jaxlib>={OLDEST_JAX}"
    uv.platform = PLATFORMS[platform].triple if platform else None
    try:
        if python:
            uv.python = _find_python(uv, [python])
        else:
            jaxlib = _jaxlib_for_any_python(uv, wanted)
            minors = {int(minor) for minor in re.findall(r"-cp3(\d+)-", " ".join(jaxlib.wheels))}
            nearest = sorted(minors, key=lambda minor: (abs(minor - _PREFERRED_MINOR), minor))
            uv.python = _find_python(uv, [f"3.{minor}" for minor in nearest])
        release = uv.files([wanted], ["--only-binary=:all:"])["jaxlib"].version
    except UvError as error:
        raise SetupError(f"cannot find {wanted} with a Python to run it:\n{error}") from None
    program = "import platform; print(platform.python_version())"
    version = subprocess.check_output([uv.python, "-I", "-c", program], text=True)
    if choice.accelerator or platform:
        accelerator = None if choice.accelerator == "cpu" else choice.accelerator
        reason = "as --jax says" if choice.accelerator else "--jax names no accelerator"
    else:
        accelerator, reason = find_accelerator()
    try:
        if accelerator:
            release = _release_for(uv, accelerator, f"{'==' if choice.version else '<='}{release}")
    except SetupError as error:
        if choice.accelerator or isinstance(error, TransientError):
            raise
        accelerator, reason = None, f"{reason}, but {str(error).splitlines()[0].rstrip(':')}"
    return Target(release, accelerator, uv.python, Version(version), platform, reason)


def _release_for(uv: Uv, accelerator: str, bound: str) -> str:
    """The newest that the accelerator's plugin has. An installer ignores an unknown extra."""
    wanted = f"jax[{accelerator}]{bound},>={OLDEST_JAX}"
    try:
        jax = uv.resolve([wanted], ["--only-binary=:all:"])["jax"]
        uv.install([jax], "--target", uv.scratch / "jax")
    except UvError as error:
        raise SetupError(f"jax[{accelerator}] has no wheels for this platform:\n{error}") from None
    (info,) = (uv.scratch / "jax").glob("jax-*.dist-info")
    extras = PathDistribution(info).metadata.get_all("Provides-Extra") or []
    if canonicalize_name(accelerator) not in map(canonicalize_name, extras):
        known = [name for name in extras if _ACCELERATOR.fullmatch(name) and name.count("-") < 2]
        raise SetupError(
            f"no JAX for this platform has the extra {accelerator}:\n{jax} has {', '.join(known)}"
        )
    return jax.version


def _jaxlib_for_any_python(uv: Uv, wanted: str, oldest_minor: int = 10) -> Files:
    """uv wants an answer for every Python from the oldest on, which a given release may lack."""
    pythons = ["--universal", f"--python-version=3.{oldest_minor}", f"--python={sys.executable}"]
    try:
        return uv.files([wanted], pythons)["jaxlib"]  # the last one is the newest
    except UvError as error:
        if "does not satisfy Python" not in " ".join(str(error).split()):
            raise
    return _jaxlib_for_any_python(uv, wanted, oldest_minor + 1)


def _find_python(uv: Uv, requests: list[str]) -> str:
    """The first that is installed. Failing that, uv downloads the first, if it may."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    for request in requests:
        is_running = request == f"3.{sys.version_info.minor}"
        # On PATH, pyenv shows only its active version.
        hidden = sorted(pyenv.glob(f"{request}.*/bin/python")) if request[:1].isdigit() else []
        for candidate in [sys.executable] if is_running else [request, *map(str, hidden)]:
            try:
                return uv.run("python", "find", "--system", "--no-project", candidate).strip()
            except UvError:
                continue
    uv.run("venv", "--no-project", "--python", requests[0], uv.scratch / "python")
    return uv.run("python", "find", "--system", "--no-project", requests[0]).strip()
