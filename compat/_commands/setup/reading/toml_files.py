"""pyproject.toml, Pipfile and the lock files of Poetry, Pipenv and uv."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from packaging.markers import default_environment
from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name

from ..toml import tomllib
from .declarations import Declarations, Role, read_text
from .imports import WELL_KNOWN
from .pip_files import read_lines

_PYPI = re.compile(r"https?://pypi\.(python\.)?org(/|$)")


def read_pyproject(file: Path, role: Role, found: Declarations) -> None:
    document = _load(file, role, found)
    with found.expecting_its_format(file, role):
        project, tools = document.get("project", {}), document.get("tool", {})
        poetry, flit = tools.get("poetry", {}), tools.get("flit", {}).get("metadata", {})
        dynamic = tools.get("setuptools", {}).get("dynamic", {})
        if name := project.get("name") or poetry.get("name") or flit.get("module"):
            found.own_names.add(canonicalize_name(name))
        for table in (project, poetry, tools.get("flit", {})):
            scripts = table.get("scripts", {}).items()
            found.add_console_scripts((f"{name} = {value}" for name, value in scripts), file)
        for table, required, extras in (
            (project, "dependencies", "optional-dependencies"),
            (dynamic, "dependencies", "optional-dependencies"),
            (flit, "requires", "requires-extra"),
        ):
            _read_list(table.get(required, []), file, role, found)
            for extra, entries in table.get(extras, {}).items():
                _read_list(entries, file, found.role_of_extra(file, extra), found)
        for entries in document.get("dependency-groups", {}).values():
            _read_list(entries, file, Role.OPTIONAL, found)
        if "dependencies" in project.get("dynamic", []) and not (dynamic or poetry):
            found.note(file, "its dependencies are dynamic, and only other files were read")
        sources = poetry.get("source", [])
        _read_table(poetry.get("dependencies", {}), file, role, found, sources)
        _read_table(poetry.get("dev-dependencies", {}), file, Role.OPTIONAL, found, sources)
        for group in poetry.get("group", {}).values():
            _read_table(group.get("dependencies", {}), file, Role.OPTIONAL, found, sources)


def read_pipfile(file: Path, role: Role, found: Declarations) -> None:
    document = _load(file, role, found)
    with found.expecting_its_format(file, role):
        sources = document.get("source", [])
        _read_table(document.get("packages", {}), file, role, found, sources)
        _read_table(document.get("dev-packages", {}), file, Role.OPTIONAL, found, sources)


def read_pipfile_lock(file: Path, role: Role, found: Declarations) -> None:
    """Beside a Pipfile it only gives the versions."""
    role = Role.CONSTRAINT if file.with_suffix("").exists() else role
    try:
        document = json.loads(read_text(file))
    except ValueError as error:
        return found.reject(file, role, f"it is not a lock file in JSON: {error}")
    with found.expecting_its_format(file, role):
        sources = document.get("_meta", {}).get("sources", [])
        _read_table(document.get("default", {}), file, role, found, sources)
        _read_table(document.get("develop", {}), file, Role.CONSTRAINT, found, sources)


def read_lock(file: Path, found: Declarations) -> None:
    with found.expecting_its_format(file, Role.CONSTRAINT):
        for package in _load(file, Role.CONSTRAINT, found).get("package", []):
            if "version" in package:
                found.add(f"{package['name']}=={package['version']}", file, Role.CONSTRAINT)


def _read_list(entries: Any, file: Path, role: Role, found: Declarations) -> None:
    """A list of requirements, or setuptools' `{file = ...}`."""
    if isinstance(entries, list):
        for text in entries:
            if isinstance(text, str):
                found.add(text, file, role)
    elif isinstance(entries, dict) and (names := entries.get("file")):
        names = [names] if isinstance(names, str) else names
        read_lines([f"-r {name}" for name in names], file, role, found)
    else:
        found.reject(file, role, f"{entries!r} is not a list of requirements")


def _load(file: Path, role: Role, found: Declarations) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        found.reject(file, role, f"it is not TOML: {error}")
        return {}


def _read_table(
    table: dict[str, Any],
    file: Path,
    role: Role,
    found: Declarations,
    sources: Sequence[dict[str, str]] = (),
) -> None:
    """Poetry's `name = "^1.2"`, `name = {version = ...}` or a list of those. Pipenv's is alike."""
    on_pypi = {"pypi", *(s["name"].lower() for s in sources if _PYPI.match(s.get("url", "")))}
    for name, value in table.items():
        for given in value if isinstance(value, list) else [value]:
            entry = given if isinstance(given, dict) else {"version": str(given)}
            index = entry.get("source") or entry.get("index") or "pypi"
            if index.lower() not in on_pypi and canonicalize_name(name) not in WELL_KNOWN:
                problem = f"which comes from the index {index!r}; PyPI's may be another project"
                found.note(file, f"left out {name}, {problem}")
            elif name != "python":
                its_role = Role.OPTIONAL if entry.get("optional") else role
                found.add(_requirement(name, entry, file.parent), file, its_role)


def _requirement(name: str, entry: dict[str, Any], folder: Path) -> str:
    place = entry.get("url") or entry.get("file") or entry.get("path")
    if "git" in entry:
        refs = [entry[key] for key in ("rev", "ref", "tag", "branch") if key in entry]
        url = re.sub(r"^git@([\w.-]+):", r"ssh://git@\1/", entry["git"].removeprefix("git+"))
        place = "@".join([f"git+{url}", *refs[:1]])
    elif place and "://" not in place:
        if not (folder / place).is_file():
            return f"./{place}"
        place = (folder / place).resolve().as_uri()
    text = name + (f"[{','.join(entry['extras'])}]" if entry.get("extras") else "")
    if place:
        text += f" @ {place}"
        text += f"#subdirectory={entry['subdirectory']}" if "subdirectory" in entry else ""
    else:
        text += ",".join(_specifiers(entry.get("version", "").split("|")[-1]))
    conditions = " and ".join(f"({condition})" for condition in _conditions(entry))
    return f"{text} ; {conditions}" if conditions else text


def _conditions(entry: dict[str, Any]) -> Iterator[str]:
    if entry.get("markers"):
        yield entry["markers"]
    if "platform" in entry:
        yield f"sys_platform == {entry['platform']!r}"
    # Pipenv has a key for each variable of a marker, as in `sys_platform = "== 'linux'"`.
    yield from (f"{key} {entry[key]}" for key in default_environment() if key in entry)
    choices = (_specifiers(choice) for choice in entry.get("python", "").split("|"))
    if pythons := [" and ".join(map(_python_condition, choice)) for choice in choices if choice]:
        yield " or ".join(pythons)


def _python_condition(text: str) -> str:
    specifier = Specifier(text)
    variable = "python_full_version" if specifier.version.count(".") > 1 else "python_version"
    return f"{variable} {specifier.operator} {specifier.version!r}"


def _specifiers(text: str) -> list[str]:
    clauses = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+]*)", text)
    return [part for clause in clauses for part in _specifier(clause).split(",")]


def _specifier(clause: tuple[str, str]) -> str:
    operator, version = clause
    if operator not in ("^", "~"):
        return ("==" if operator in ("", "=") else operator) + version
    numbers = [int(number) for number in re.findall(r"\d+", version)[:3]]
    first_nonzero = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
    fixed = numbers[: first_nonzero + 1 if operator == "^" else 2]
    return f">={version},=={'.'.join(map(str, fixed))}.*"
