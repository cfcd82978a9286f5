"""The uses of pmap whose meaning changed when JAX rebuilt it. The others still work as they are."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...._catalog.changes.pmap import REBUILT, ROWS_OF_PMAP
from ..context import Context
from ..findings import Finding, Mend
from ..rules import Rule
from ..scopes import Names

_PMAP, _OURS = "jax.pmap", "compat.pmap"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class _Use(NamedTuple):
    """A transform, applied by a call or as a decorator."""

    transform: ast.expr
    arguments: list[ast.expr]
    #: The source of the function that it is applied to.
    body: list[ast.AST]


def check(context: Context) -> list[Finding]:
    """Report and mend what fails today. Give back what matters only if the code is old."""
    pmaps = list(_uses(context.names, _PMAP))
    if not pmaps:
        return []
    source = _Source(context.names, pmaps)
    reasons: dict[ast.expr, str] = {}
    for use in pmaps:
        if len(use.arguments) > 2:
            reasons[use.transform] = "its options can no longer be given by position"
        if inner := source.pmaps_in(use.body) - {use.transform}:
            reasons.update(dict.fromkeys([use.transform, *inner], "it can no longer be nested"))
    for use in _uses(context.names, "jax.jit"):
        if len(inner := source.pmaps_in(use.body)) > 1:
            reason = "the pmaps in one jit must now have the same axis size"
            reasons = dict.fromkeys(inner, reason) | reasons
    for transform, reason in reasons.items():
        _mend(context, transform, reason)

    rows = [node for node in source.rows_taken() if context.wants(Rule.RESTORED, node)]
    return sorted((_row_finding(context, node) for node in rows), key=Finding.place)[:1]


def _mend(context: Context, transform: ast.expr, reason: str) -> None:
    if context.wants(Rule.ARGUMENT, transform):
        mend = Mend.FIX if context.redirect(Rule.ARGUMENT, transform, _OURS) else Mend.RUNNER
        message = f"{_PMAP} was rebuilt in JAX {REBUILT.changed}, and {reason}; use {_OURS}"
        place = context.locate(transform)
        context.findings.append(Finding(Rule.ARGUMENT, place, message, mend, _PMAP, None, _OURS))


def _row_finding(context: Context, node: ast.expr) -> Finding:
    row = ROWS_OF_PMAP
    message = f"{row.name}: before JAX {row.changed}, {row.old}; now {row.new}; {row.advice}"
    return Finding(Rule.RESTORED, context.locate(node), message, Mend.RUNNER, row.name, change=row)


def _uses(names: Names, path: str) -> Iterator[_Use]:
    decorated = {d: node for node in names.all(ast.FunctionDef) for d in node.decorator_list}
    for decorator, definition in decorated.items():
        below = definition.decorator_list[definition.decorator_list.index(decorator) + 1 :]
        transform = _transform(names, decorator)
        if path in names.paths(transform):
            yield _Use(transform, [], [*below, *definition.body])
    for call in names.all(ast.Call):
        transform, arguments = names.callee(call)
        if call not in decorated and path in names.paths(transform):
            yield _Use(transform, arguments, [*arguments[:1]])


def _transform(names: Names, node: ast.expr) -> ast.expr:
    return names.callee(node)[0] if isinstance(node, ast.Call) else node


class _Source:
    """Follows a file's own names to where it defines them."""

    def __init__(self, names: Names, pmaps: list[_Use]) -> None:
        self._names, self._pmaps = names, {use.transform for use in pmaps}
        self._definitions: dict[tuple[ast.AST | None, str], list[ast.AST]] = defaultdict(list)
        for function in names.all(ast.FunctionDef):
            self._define(function.name, function)
        for parameter in names.all(ast.arg):
            self._define(parameter.arg, parameter)
        for assignment in names.all(ast.Assign):
            for target in assignment.targets:
                for name in getattr(target, "elts", [target]):
                    if isinstance(name, ast.Name):
                        self._define(name.id, assignment.value)

    def pmaps_in(self, body: list[ast.AST]) -> set[ast.expr]:
        """Those that running this source may reach."""
        pending, seen = list(body), set()
        while pending:
            for node in ast.walk(pending.pop()):
                if node not in seen and isinstance(node, ast.Name):
                    definition = self._definition(node)
                    pending += [definition] if definition and not self._is_result(node) else []
                seen.add(node)
        return self._pmaps & seen

    def rows_taken(self) -> Iterator[ast.expr]:
        """`result[0]`, and `tree_map(lambda x: x[0], result)`."""
        for node in self._names.all(ast.Subscript):
            if _takes_a_row(node) and self._is_result(node.value):
                yield node
        for call in self._names.all(ast.Call):
            match call.args:
                case [ast.Lambda(body=body), tree] if _takes_a_row(body) and self._is_result(tree):
                    yield body

    def _is_result(self, node: ast.expr) -> bool:
        call = self._definition(node) if isinstance(node, ast.Name) else node
        return isinstance(call, ast.Call) and self._is_pmapped(call.func)

    def _is_pmapped(self, node: ast.expr) -> bool:
        definition = self._definition(node) if isinstance(node, ast.Name) else node
        if isinstance(definition, ast.FunctionDef):
            return any(_transform(self._names, d) in self._pmaps for d in definition.decorator_list)
        return (
            isinstance(definition, ast.Call) and _transform(self._names, definition) in self._pmaps
        )

    def _define(self, name: str, node: ast.AST) -> None:
        self._definitions[next(self._scopes(node)), name].append(node)

    def _definition(self, name: ast.Name) -> ast.AST | None:
        """In the nearest scope that has any: the last before the name, or else the first."""
        for scope in self._scopes(name):
            if found := self._definitions.get((scope, name.id)):
                found = sorted(found, key=_end)
                earlier = [node for node in found if _end(node) < _end(name)]
                return earlier[-1] if earlier else found[0]
        return None

    def _scopes(self, node: ast.AST) -> Iterator[ast.AST | None]:
        """The functions around a node, the innermost first, and then None for the file."""
        while node in self._names.parents:
            node = self._names.parents[node]
            if isinstance(node, _FUNCTIONS):
                yield node
        yield None


def _end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def _takes_a_row(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(slice=ast.Constant(value=int())):
            return True
    return False
