"""pyproject.toml, Pipfile and the lock files of Poetry and uv."""

import re
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from ..toml import tomllib
from .declarations import Declarations, Role, read_text


def read_pyproject(file: Path, role: Role, found: Declarations) -> None:
    document = _load(file, role, found)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    if name := project.get("name") or poetry.get("name"):
        found.own_names.add(canonicalize_name(name))
    for text in project.get("dependencies", []):
        found.add(text, file, role)
    groups = {**project.get("optional-dependencies", {}), **document.get("dependency-groups", {})}
    for group in groups.values():
        for text in group:
            if isinstance(text, str):
                found.add(text, file, Role.OPTIONAL)
    _read_table(poetry.get("dependencies", {}), file, role, found)
    _read_table(poetry.get("dev-dependencies", {}), file, Role.OPTIONAL, found)
    for group in poetry.get("group", {}).values():
        _read_table(group.get("dependencies", {}), file, Role.OPTIONAL, found)


def read_pipfile(file: Path, role: Role, found: Declarations) -> None:
    document = _load(file, role, found)
    _read_table(document.get("packages", {}), file, role, found)
    _read_table(document.get("dev-packages", {}), file, Role.OPTIONAL, found)


def read_lock(file: Path, found: Declarations) -> None:
    for package in _load(file, Role.CONSTRAINT, found).get("package", []):
        if "version" in package:
            found.add(f"{package['name']}=={package['version']}", file, Role.CONSTRAINT)


def _load(file: Path, role: Role, found: Declarations) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        found.reject(file, role, f"it is not TOML: {error}")
        return {}


def _read_table(table: dict[str, Any], file: Path, role: Role, found: Declarations) -> None:
    """Poetry's `name = "^1.2"` or `name = {version = ...}`, which a Pipfile shares."""
    for name, value in table.items():
        entry = value[-1] if isinstance(value, list) else value
        entry = {"version": entry} if isinstance(entry, str) else entry
        if name != "python":
            its_role = Role.OPTIONAL if entry.get("optional") else role
            found.add(_requirement(name, entry), file, its_role)


def _requirement(name: str, entry: dict[str, Any]) -> str:
    if "path" in entry:
        return f"./{entry['path']}"
    text = name + (f"[{','.join(entry['extras'])}]" if entry.get("extras") else "")
    if "git" in entry:
        ref = next(
            (f"@{entry[key]}" for key in ("rev", "ref", "tag", "branch") if key in entry), ""
        )
        text += f" @ git+{entry['git']}{ref}"
    elif "url" in entry:
        text += f" @ {entry['url']}"
    else:
        newest_choice = entry.get("version", "").split("|")[-1]
        text += ",".join(map(_specifier, re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", newest_choice)))
    return f"{text} ; {entry['markers']}" if "markers" in entry else text


def _specifier(clause: tuple[str, str]) -> str:
    operator, version = clause
    if operator not in ("^", "~"):
        return ("==" if operator in ("", "=") else operator) + version
    numbers = [int(number) for number in re.findall(r"\d+", version)[:3]]
    first_nonzero = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
    fixed = numbers[: first_nonzero + 1 if operator == "^" else 2]
    return f">={version},=={'.'.join(map(str, fixed))}.*"
