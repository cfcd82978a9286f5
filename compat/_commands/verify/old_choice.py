"""Chooses the old JAX that a program's libraries accept, before the program runs."""

import importlib.metadata
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..setup.errors import SetupError
from . import old_jax
from .old_libraries import Libraries, old_python

#: Prints each import that fails in JAX's name. Other failures may be in code that never runs.
_IMPORTS = """
import importlib, sys
for name in sys.argv[1:]:
    for depth in range(name.count(".") + 1):
        module = name.rsplit(".", name.count(".") - depth)[0]
        try:
            importlib.import_module(module)
        except Exception as error:
            if "'jax" in str(error):
                print(f"importing {module} raises {type(error).__name__}: {error}")
"""


def working_python(
    wanted: str, libraries: Libraries, say: Callable[[str], None]
) -> tuple[str, Path, list[str]]:
    """The first release near the wanted one that the libraries accept, its Python, and notes."""
    refusals = []
    for release in old_jax.releases_to_try(wanted):
        python = old_python(release, libraries, say)
        if refusal := _refusal(release, python, libraries):
            refusals.append(f"JAX {release} does not suit the program's libraries: {refusal}")
            say(refusals[-1])
            continue
        if release != wanted:
            refusals.append(
                f"JAX {release} is used instead of {wanted}, as the nearest release that can be "
                "built and that the libraries accept."
            )
        return release, python, [*refusals, *_unlike_here(python)]
    raise SetupError(
        "\n".join(refusals) + "\n--with picks another release of a library, --as another JAX, and "
        "--old-python takes a Python of your own."
    )


def _refusal(release: str, python: Path, libraries: Libraries) -> str | None:
    """A library that asks for a newer JAX, or that fails on this one as it is imported."""
    for library in _installed_beside(python):
        for need in map(Requirement, library.requires or ()):
            # Upper bounds and pins were seldom meant, but a lower bound is.
            floors = [each for each in need.specifier if each.operator in (">", ">=")]
            if need.name == "jax" and not need.marker and any(release not in f for f in floors):
                return f"{library.name} {library.version} needs {need}"
    tops = {name for each in _installed_beside(python) for name in _top_modules(each)}
    modules = [name for name in libraries.modules if name.partition(".")[0] in tops]
    command = [str(python), "-I", "-c", _IMPORTS, *modules]
    failures = subprocess.run(command, capture_output=True, text=True).stdout if modules else ""
    return next(iter(re.findall(r"(?m)^importing .*", failures)), None)


def _installed_beside(python: Path) -> list[importlib.metadata.Distribution]:
    """The libraries, and not what the recipe has installed."""
    if not (python.parents[1] / "pyvenv.cfg").exists():
        return []
    sites = map(str, python.parents[1].glob("lib/*/site-packages"))
    return list(importlib.metadata.distributions(path=list(sites)))


def _top_modules(library: importlib.metadata.Distribution) -> set[str]:
    return {file.parts[0].removesuffix(".py") for file in library.files or ()}


def _unlike_here(python: Path) -> Iterator[str]:
    here = {
        canonicalize_name(each.name): each.version for each in importlib.metadata.distributions()
    }
    unlike = [
        f"{each.name} {each.version} (here {ours})"
        for each in sorted(_installed_beside(python), key=lambda each: each.name)
        if (ours := here.get(canonicalize_name(each.name), each.version)) != each.version
        and any(Requirement(need).name == "jax" for need in each.requires or ())
    ]
    if unlike:
        yield f"A difference may be a library's: the old side has {', '.join(unlike)}."
