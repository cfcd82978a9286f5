"""Whether the script gets past its imports. A file that it does not reach may be broken."""

import ast
from collections.abc import Iterator

from packaging.version import Version

from . import scope
from .reading import Import, Repository
from .reading.imports import ON_REQUEST
from .reading.sources import parse
from .repair import Outcome


def obstacles(repository: Repository, outcome: Outcome) -> dict[Import, str | None]:
    """The imports that stop it. For one that is left out, the place that uses it at once."""
    if not outcome.failures:
        return {}
    if repository.script:
        repository = scope.narrowed(repository, repository.folder / repository.script)
    tests = set() if repository.script else scope.tests_of(repository)
    needed = {each for each, files in repository.imports.items() if not tests.issuperset(files)}
    found: dict[Import, str | None] = {}
    for each in (failure.of for failure in outcome.failures if failure.of in needed):
        if each.top not in outcome.left_out:
            found[each] = None
        elif repository.script and (place := next(_uses_on_loading(repository, each), None)):
            found[each] = place
    return found


def jax_without_obstacles(repository: Repository, outcome: Outcome) -> str | None:
    """An older JAX on which they have all imported, if there are any."""
    versions = [outcome.other_jax.get(each) for each in obstacles(repository, outcome)]
    return min(filter(None, versions), key=Version) if versions and all(versions) else None


def _uses_on_loading(repository: Repository, imported: Import) -> Iterator[str]:
    """As in a base class or a decorator, where the placeholder raises before the program starts."""
    for file in repository.imports[imported]:
        if file != ON_REQUEST and (tree := parse(repository.folder / file)):
            variables = set(_variables(tree, imported))
            has_lazy_annotations = any(_variables(tree, Import("__future__", "annotations")))
            for node in _used_on_loading(tree, has_lazy_annotations):
                if isinstance(node, ast.Name) and node.id in variables:
                    yield f"{file}:{node.lineno}"


def _variables(tree: ast.Module, imported: Import) -> Iterator[str]:
    for statement in tree.body:
        if isinstance(statement, ast.Import) and not imported.name:
            yield from (
                a.asname or imported.top for a in statement.names if a.name == imported.module
            )
        elif isinstance(statement, ast.ImportFrom) and statement.module == imported.module:
            yield from (a.asname or a.name for a in statement.names if a.name == imported.name)


def _used_on_loading(node: ast.AST, has_lazy_annotations: bool) -> Iterator[ast.AST]:
    """What is sure to be called, subclassed or looked into. Merely naming a thing is no use."""
    passed_over = {"annotation", "returns"} if has_lazy_annotations else set()
    match node:
        case ast.If() | ast.IfExp() | ast.BoolOp() | ast.Try() | ast.Match():
            return
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield from node.decorator_list
            passed_over.add("body")
        case ast.Lambda():
            passed_over.add("body")
        case ast.ClassDef():
            yield from (*node.bases, *node.decorator_list)
        case ast.Attribute(used) | ast.Subscript(used) | ast.Call(used):
            yield used
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if field not in passed_over and isinstance(child, ast.AST):
                yield from _used_on_loading(child, has_lazy_annotations)
