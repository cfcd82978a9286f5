"""setup.cfg, and what can be told of a setup.py without running it."""

import ast
import configparser
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from .declarations import Declarations, Role, read_text
from .pip_files import read_lines, read_requirements
from .sources import parse

_PIN = re.compile(r"[A-Za-z][\w.-]*(\[[\w,-]+\])? *== *\d[\w.]*")


def read_setup_cfg(file: Path, role: Role, found: Declarations) -> None:
    config = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    try:
        config.read_string(read_text(file), file.name)
    except configparser.Error as error:
        return found.reject(file, role, error.message)
    if name := config.get("metadata", "name", fallback=None):
        found.own_names.add(canonicalize_name(name))
    scripts = config.get("options.entry_points", "console_scripts", fallback="")
    found.add_console_scripts(_strings(scripts), file)
    lists = [(role, config.get("options", "install_requires", fallback=""))]
    if config.has_section("options.extras_require"):
        extras = config["options.extras_require"].items()
        lists += [(found.role_of_extra(file, extra), text) for extra, text in extras]
    for its_role, text in lists:
        if text.startswith("file:"):
            lines = [f"-r {name}" for name in text.removeprefix("file:").split(",")]
        else:
            is_one_line = "\n" not in text and not any(quote in text for quote in "'\"")
            lines = text.split(";" if is_one_line else "\n")
        read_lines(lines, file, its_role, found)


def read_setup_py(file: Path, role: Role, found: Declarations) -> None:
    if not (tree := parse(file)):
        return found.note(file, "skipped, because it is not Python 3")
    values = _Literals(tree)
    arguments = values.arguments_of_setup()
    if isinstance(name := values.of(arguments.get("name")), str):
        found.own_names.add(canonicalize_name(name))
    if entry_points := arguments.get("entry_points"):
        scripts = _console_scripts(values.of(entry_points))
        found.add_console_scripts(_strings(scripts), file)
        if not _is_known(scripts):
            problem = "entry_points is computed; only its literal parts were read"
            found.note(file, f"line {entry_points.lineno}: {problem}")
    required = values.of(arguments.get("install_requires"))
    read_lines(_strings(required), file, role, found)
    extras = values.of(arguments.get("extras_require"))
    for extra, entries in extras.items() if isinstance(extras, dict) else ():
        read_lines(_strings(entries), file, found.role_of_extra(file, extra), found)
    for keyword in ("extras_require", "tests_require"):
        read_lines(_strings(values.of(arguments.get(keyword))), file, Role.OPTIONAL, found)
    if "install_requires" in arguments and not _is_known(required):
        # Mostly it reads a file, whose name it spells out.
        files = [path for path in _text_files_named(tree, file.parent) if _is_main_list(path)]
        for path in files:
            read_requirements(path, role, found)
        if not files:
            line = arguments["install_requires"].lineno
            problem = "install_requires is computed; only its literal parts were read"
            found.note(file, f"line {line}: {problem}")
    # Whatever the code does with a pin, it tells the release if that package is needed.
    read_lines(filter(_PIN.fullmatch, _texts(tree)), file, Role.OPTIONAL, found)


def _console_scripts(entry_points: Any) -> Any:
    """setuptools takes a dictionary of groups, or a text with a `[group]` line before each."""
    if isinstance(entry_points, str):
        _, *parts = re.split(r"^\s*\[(.*)\]\s*$", entry_points, flags=re.M)
        entry_points = dict(zip(parts[::2], parts[1::2]))
    return entry_points.get("console_scripts", []) if isinstance(entry_points, dict) else None


class _Literals:
    """Values that are built from literals and from names for them. None stands for any other."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._names: dict[str, Any] = {}
        for statement in tree.body:
            match statement:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=value)
                ):
                    self._names[name] = self.of(value)
                case ast.AugAssign(target=ast.Name(id=name), value=value):
                    self._names[name] = _add(self._names.get(name), self.of(value))
                case ast.Expr(
                    ast.Call(ast.Attribute(ast.Name(id=name), "append" | "extend"), [value])
                ):
                    self._names[name] = [self._names.get(name), self.of(value)]
                case _:  # such as an `if`, which may or may not change a list
                    for name in _changed_in(statement):
                        if isinstance(self._names.get(name), list):
                            self._names[name] = [self._names[name], None]

    def arguments_of_setup(self) -> dict[str, ast.expr]:
        """By keyword, also where they are gathered in a dictionary first."""
        arguments = {}
        for node in ast.walk(self._tree):
            is_setup = isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")
            if is_setup or "install_requires" in _entries(node):
                arguments.update(_entries(node))
        return arguments

    def of(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name):
                return self._names.get(name)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [self.of(item) for item in items]
            case ast.Dict() | ast.Call(ast.Name("dict")):
                return {key: self.of(item) for key, item in _entries(node).items()}
            case ast.Starred(value=value) | ast.FormattedValue(value=value):
                return self.of(value)
            case ast.BinOp(left, ast.Add(), right):
                return _add(self.of(left), self.of(right))
            case ast.JoinedStr(values=items):
                parts = [self.of(item) for item in items]
                return "".join(parts) if all(isinstance(part, str) for part in parts) else None
        return None


def _entries(node: ast.AST) -> dict[str, ast.expr]:
    """Of a dictionary, or of a call's keywords."""
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values)
        return {str(key.value): item for key, item in pairs if isinstance(key, ast.Constant)}
    return {k.arg: k.value for k in node.keywords if k.arg} if isinstance(node, ast.Call) else {}


def _changed_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.Call(ast.Attribute(ast.Name(name))):
                yield name


def _texts(tree: ast.Module) -> list[str]:
    values = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in values if isinstance(value, str)]


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, list) or isinstance(right, list):
        return [left, right]
    return left + right if isinstance(left, str) and isinstance(right, str) else None


def _is_known(value: Any) -> bool:
    return all(map(_is_known, value)) if isinstance(value, list) else value is not None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (line.partition(" #")[0] for line in value.splitlines() if line[:1] != "#")
    elif value:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _text_files_named(tree: ast.Module, folder: Path) -> list[Path]:
    names = {Path(text).name for text in _texts(tree) if text.endswith(".txt")}
    places = (folder, folder / "requirements")
    return sorted(place / name for place in places for name in names if (place / name).is_file())


def _is_main_list(file: Path) -> bool:
    return file.stem in ("requirements", "base", "main", "core", "install", "common", "deps")
