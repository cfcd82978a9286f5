"""Conda's environment.yml, and the lists that `conda list --export` writes."""

import re
from pathlib import Path

import yaml
from packaging.utils import canonicalize_name

from .declarations import Declarations, Role, read_text
from .imports import WELL_KNOWN
from .pip_files import read_lines

_SPEC = re.compile(
    r"(?:\S+::)?(?P<name>[\w.-]+)\s*"
    r"(?P<version>[<>=!~]*\s*[\d*][\w.*+]*(?:\s*[,|]\s*[<>=!~]*\s*[\w.*]+)*)?"
    r"(?:[=\s]+(?P<build>\S+))?"
)
#: Beside conda-forge's own table, which lacks many of the compiled packages.
_NAMES_ON_PYPI = {
    **{name: name for name in ("cython", "grpcio", "protobuf", "statsmodels", "torchaudio")},
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "pytables": "tables",
    "python-graphviz": "graphviz",
    "python-flatbuffers": "flatbuffers",
    "tensorflow-base": "tensorflow",
}
#: Python packages that conda brings for its own use.
_OF_CONDA = re.compile(r"pip|wheel|conda.*|mamba|anaconda.*|mkl.*")


def read_environment(file: Path, role: Role, found: Declarations) -> None:
    try:
        document = yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        return found.reject(file, role, f"it is not YAML: {error}")
    entries = (document.get("dependencies") if isinstance(document, dict) else None) or []
    if not isinstance(entries, list):
        return found.reject(file, role, "`dependencies` is not a list")
    # pip runs after conda, so its versions win, and the first version given is the one kept.
    for entry in entries:
        if isinstance(entry, dict):
            if not isinstance(lines := entry.get("pip") or [], list):
                return found.reject(file, role, "`pip` is not a list")
            read_lines(map(str, lines), file, role, found)
    _read_specs([entry for entry in entries if isinstance(entry, str)], file, role, found)


def is_export(file: Path) -> bool:
    return bool(re.search(r"^[\w.-]+=[\w.]+=\w+\s*$", read_text(file), re.MULTILINE))


def read_export(file: Path, role: Role, found: Declarations) -> None:
    lines = (line.partition("#")[0].strip() for line in read_text(file).splitlines())
    _read_specs(list(filter(None, lines)), file, role, found)


def _read_specs(specs: list[str], file: Path, role: Role, found: Declarations) -> None:
    left_out = []
    for spec in specs:
        if not (match := _SPEC.fullmatch(spec.strip())):
            found.reject(file, role, f"{spec!r} is not a conda package")
            continue
        name, version, build = match["name"].lower(), match["version"] or "", match["build"]
        if name == "python":
            series = re.search(r"\d+\.\d+", version)
            found.python = found.python or (series[0] if series else None)
        elif on_pypi := _name_on_pypi(name, build, found):
            found.add(on_pypi + _specifier(version), file, role, inferred=True)
        else:
            left_out.append(name)
    if left_out and role is Role.REQUIRED:
        names = ", ".join(left_out)
        found.note(file, f"left out the conda packages that are not known to be on PyPI: {names}")


def _name_on_pypi(name: str, build: str | None, found: Declarations) -> str | None:
    """Only on evidence. Conda's `snappy` is a C library, and PyPI's is an unrelated project."""
    if build == "pypi_0":  # pip installed it
        return name
    if _OF_CONDA.fullmatch(name):
        return None
    name = canonicalize_name(name)
    if name in _NAMES_ON_PYPI or name in WELL_KNOWN:
        return _NAMES_ON_PYPI.get(name, name)
    return found.conda_names().get(name)


def _specifier(version: str) -> str:
    """To conda, `=1.2` is any 1.2.x."""
    version = version.replace(" ", "").split("|")[-1]
    if not (plain := re.fullmatch(r"=?([\d*][\w.*+]*)", version)):
        return version
    number = plain[1].rstrip(".*")
    if not re.fullmatch(r"[\d.]+((a|b|rc|post|dev)\d+)?", number):  # as in `2021e`
        return ""
    is_whole = number.count(".") >= 2 and "*" not in version
    return f"=={number}" if is_whole else f"=={number}.*"
