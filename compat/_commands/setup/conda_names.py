"""PyPI's names for conda packages and for modules, from the table that conda-forge keeps."""

import functools
import json
import sys

from packaging.utils import canonicalize_name

from .uv import Uv, UvError

#: The conda project ships the table in this wheel. Only that file is used, and nothing is run.
_WHEEL, _FILE = "conda-pypi==0.13.1", "conda_pypi/grayskull_pypi_mapping.json"


def fetch(uv: Uv) -> dict[str, str]:
    """By conda's name."""
    names: dict[str, str] = {}
    for entry in _entries(uv):
        conda, pypi = canonicalize_name(entry["conda_name"]), canonicalize_name(entry["pypi_name"])
        # A conda package may have several entries, some of them stale.
        if conda not in names or pypi == conda:
            names[conda] = pypi
    return names


def package_of(uv: Uv, module: str) -> str | None:
    """The project that claims the module and is named for it. Others only ship a stray folder."""
    entries = (entry for entry in _entries(uv) if entry.get("import_name") == module)
    names = {canonicalize_name(entry["pypi_name"]) for entry in entries}
    fitting = (canonicalize_name(start + module) for start in ("", "py", "python-"))
    return next((name for name in fitting if name in names), None)


@functools.lru_cache(maxsize=1)
def _entries(uv: Uv) -> list[dict[str, str]]:
    """Empty if the index lacks the table. Then only well-known names are taken."""
    folder = uv.scratch / "conda-names"
    python = [] if uv.python else [f"--python={sys.executable}"]
    try:
        uv.install([_WHEEL], "--only-binary=:all:", "--target", folder, *python)
    except UvError:
        return []
    return list(json.loads((folder / _FILE).read_bytes()).values())
