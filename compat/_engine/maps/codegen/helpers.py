"""Copies definitions out of `plain/`, each with all that it uses."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

#: In the order in which their definitions must run.
_FILES = ("meshes", "calls", "named", "maps", "sharded", "per_shard", "functions")
_FOR_MYPY = re.compile(r"  # type: ignore.*")


@dataclass(frozen=True)
class _Definition:
    source: str
    uses: frozenset[str]


def names_in(source: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))


@functools.cache
def _read() -> tuple[dict[str, _Definition], dict[str, tuple[str, str]]]:
    """By the name that it binds: each definition, and each import as its start and its end."""
    definitions, imports = {}, {}
    for file in _FILES:
        text = (Path(__file__).parent / "plain" / f"{file}.py").read_text(encoding="utf-8")
        lines, start = _FOR_MYPY.sub("", text).split("\n"), 0
        for node in ast.parse(text).body:
            # It starts where the last one ended, so that it has its comments.
            source, start = "\n".join(lines[start : node.end_lineno]).strip(), node.end_lineno or 0
            match node:
                case ast.Import(names=[alias]):
                    imports[alias.asname or alias.name] = f"import {ast.unparse(alias)}", ""
                case ast.ImportFrom(module=module, names=aliases, level=0):
                    for alias in aliases:
                        parts = f"from {module} import ", ast.unparse(alias)
                        imports[alias.asname or alias.name] = parts
                case (
                    ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                    | ast.Assign(targets=[ast.Name(id=name)])
                    | ast.AnnAssign(target=ast.Name(id=name))
                ):
                    definitions[name] = _Definition(source, names_in(source))
    return definitions, imports


def all_names() -> set[str]:
    """All that a module of helpers may bind."""
    definitions, imports = _read()
    return {*definitions, *imports}


def imports_and_definitions(used: Iterable[str], written_for: Version) -> tuple[str, str]:
    """The source that code needs which uses these names."""
    (definitions, imports), needed, waiting = _read(), set[str](), list(used)
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += definitions[name].uses if name in definitions else ()
    text = "\n\n\n".join(each.source for name, each in definitions.items() if name in needed)
    release = (*written_for.release, 0, 0)[:3]
    text = re.sub(r"(?m)^_WRITTEN_FOR = .*", f"_WRITTEN_FOR = {release}", text)
    return _import_block(imports[name] for name in needed & imports.keys()), text


def _import_block(imports: Iterable[tuple[str, str]]) -> str:
    ends = defaultdict(list)
    for start, end in sorted(imports):
        ends[start].append(end)
    starts = sorted(ends, key=lambda start: (start.startswith("from"), start))
    is_library = lambda start: start.split()[1].startswith(("jax", "numpy"))
    groups = ([s for s in starts if is_library(s) == wanted] for wanted in (False, True))
    blocks = ("\n".join(start + ", ".join(ends[start]) for start in group) for group in groups)
    return "\n\n".join(filter(None, blocks))
