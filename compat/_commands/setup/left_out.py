"""Puts `placeholder.py` into an environment, for the modules that are left out."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple


class Exemption(NamedTuple):
    """A file that may import a module of a package that is not there."""

    module: str
    package: str
    #: From the repository, or from site-packages.
    file: str


def write_placeholders(site: Path, exemptions: Iterable[Exemption]) -> None:
    modules: dict[str, Any] = {}
    for module, package, file in exemptions:
        modules.setdefault(module, {"package": package, "files": []})["files"].append(f"/{file}")
    for file_of_ours in site.glob("_left_out.*"):
        file_of_ours.unlink()
    if modules:
        shutil.copy(Path(__file__).with_name("placeholder.py"), site / "_left_out.py")
        (site / "_left_out.json").write_text(json.dumps(modules), encoding="utf-8")
        (site / "_left_out.pth").write_text("import _left_out; _left_out.install()\n", "utf-8")
