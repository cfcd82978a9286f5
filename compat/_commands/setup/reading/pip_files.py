"""Requirements files, and the `pip install` lines of scripts."""

import re
from collections.abc import Iterable
from pathlib import Path

from .declarations import Declarations, Role, read_text

_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
INDEX_OPTIONS = {"-f", "--find-links", "-i", "--index-url", "--extra-index-url"}


def read_requirements(file: Path, role: Role, found: Declarations) -> None:
    if file.resolve() not in found.files_read:
        found.files_read.add(file.resolve())
        read_lines(logical_lines(read_text(file)), file, role, found)


def read_lines(lines: Iterable[str], file: Path, role: Role, found: Declarations) -> None:
    for line in filter(None, map(str.strip, lines)):
        if not (match := _OPTION.fullmatch(line)):
            # Options for one requirement, such as --hash, follow it.
            found.add(re.split(r"\s+(?:--|-[fi]\s)", line)[0], file, role)
            continue
        option, value = match.groups()
        if option in ("-r", "--requirement"):
            _include(value, file, role, found)
        elif option in ("-c", "--constraint"):
            _include(value, file, Role.CONSTRAINT, found)
        elif option in ("-e", "--editable"):
            found.add(value if re.search(r"[/.]", value) else f"./{value}", file, role)
        elif option in INDEX_OPTIONS and role is Role.REQUIRED:
            found.note(file, f"skipped `{line}`; packages come from the index that uv uses")


def _include(name: str, file: Path, role: Role, found: Declarations) -> None:
    included = file.parent / name.strip("'\"").removeprefix("file:")
    if included.is_file():
        read_requirements(included, role, found)
    else:
        found.reject(file, role, f"it includes {name}, which is not a file here")


def logical_lines(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line).rstrip() for line in text.splitlines())
    return "\n".join(lines).replace("\\\n", " ").splitlines()
