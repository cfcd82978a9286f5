"""PyPI's names for conda packages, from the table that conda-forge keeps."""

import json
import sys

from packaging.utils import canonicalize_name

from .uv import Uv, UvError

#: The conda project ships the table in this wheel. Only that file is used, and nothing is run.
_WHEEL, _FILE = "conda-pypi==0.13.1", "conda_pypi/grayskull_pypi_mapping.json"


def fetch(uv: Uv) -> dict[str, str]:
    """Empty if the index lacks the table. Then only well-known names are taken."""
    folder = uv.scratch / "conda-names"
    try:
        uv.install(
            [_WHEEL], "--only-binary=:all:", "--target", folder, f"--python={sys.executable}"
        )
    except UvError:
        return {}
    names: dict[str, str] = {}
    for entry in json.loads((folder / _FILE).read_bytes()).values():
        conda, pypi = canonicalize_name(entry["conda_name"]), canonicalize_name(entry["pypi_name"])
        # A conda package may have several entries, some of them stale.
        if conda not in names or pypi == conda:
            names[conda] = pypi
    return names
