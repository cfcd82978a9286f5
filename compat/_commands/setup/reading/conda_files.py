"""Conda's environment.yml, and the lists that `conda list --export` writes."""

import re
from pathlib import Path

import yaml

from .declarations import Declarations, Role, read_text
from .pip_files import read_lines

_SPEC = re.compile(
    r"(?:\S+::)?(?P<name>[\w.-]+)\s*"
    r"(?P<version>[<>=!~]*\s*[\d*][\w.*+]*(?:\s*[,|]\s*[<>=!~]*\s*[\w.*]+)*)?"
    r"(?:[=\s]+(?P<build>\S+))?"
)
_NAMES_ON_PYPI = {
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
#: Not Python packages, though PyPI may have a stranger's package of the same name.
_NOT_PYTHON = re.compile(
    r"_.*|lib(?!rosa|cst|clang).*|cuda.*|cudnn|nccl|mkl.*|intel-openmp|.*blas|.*_linux-64|xorg-.*"
    r"|ca-certificates|openssl|ncurses|readline|sqlite|tk|xz|zlib|zstd|bzip2|tzdata|ld_impl.*"
    r"|pip|wheel|conda.*|mamba|python_abi|cpuonly|pytorch-(cuda|mutex)|numpy-base|anaconda"
    r"|git(-lfs)?|gcc|gxx|.*compilers?|make|cmake|nodejs|ffmpeg|graphviz|hdf5|(open)?mpi(ch)?"
    r"|curl|wget|unzip|swig|pandoc|glew|glfw|mesalib|patchelf|hmmer|hhsuite|kalign\d?"
)


def read_environment(file: Path, role: Role, found: Declarations) -> None:
    try:
        document = yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        return found.reject(file, role, f"it is not YAML: {error}")
    entries = (document.get("dependencies") if isinstance(document, dict) else None) or []
    # pip runs after conda, so its versions win, and the first version given is the one kept.
    for entry in entries:
        if isinstance(entry, dict):
            read_lines(map(str, entry.get("pip") or []), file, role, found)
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
        elif _NOT_PYTHON.fullmatch(name) or (build and not re.search(r"py|\*", build)):
            left_out.append(name)
        else:
            text = _NAMES_ON_PYPI.get(name, name) + _specifier(version)
            found.add(text, file, role, inferred=True)
    if left_out and role is Role.REQUIRED:
        found.note(file, f"left out what only conda installs: {', '.join(left_out)}")


def _specifier(version: str) -> str:
    """To conda, `=1.2` is any 1.2.x."""
    version = version.replace(" ", "").split("|")[-1]
    if not (plain := re.fullmatch(r"=?([\d*][\w.*+]*)", version)):
        return version
    number = plain[1].rstrip(".*")
    is_whole = number.count(".") >= 2 and "*" not in version
    return "" if not number else f"=={number}" if is_whole else f"=={number}.*"
