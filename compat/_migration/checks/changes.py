"""Places where the source shows that a changed behaviour may matter."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from ..._moves import CHANGES, Change, Sign
from ..context import Context
from ..findings import Finding, Mend
from ..rules import Rule
from ..scopes import Names

_BY_FUNCTION: dict[str, list[Change]] = defaultdict(list)
for _change in CHANGES:
    for _path in _change.functions:
        _BY_FUNCTION[_path].append(_change)


def check(context: Context) -> list[Finding]:
    """The first sign of each change. It counts only if the code turns out to be old enough."""
    found: dict[Change, list[Finding]] = defaultdict(list)
    for change, node in _signs(context.names):
        rule, mend = Rule.RESTORED, Mend.RUNNER
        if not change.restorer:
            rule, mend = Rule.NOT_RESTORED, Mend.PERSON
        if context.wants(rule, node):
            place, message = context.locate(node), _describe(change)
            found[change].append(Finding(rule, place, message, mend, change.name, change=change))
    return [min(findings, key=Finding.place) for findings in found.values()]


def _describe(change: Change) -> str:
    return (
        f"{change.name}: before JAX {change.changed}, {change.old}; now {change.new}; "
        f"{change.advice}"
    )


def _signs(names: Names) -> Iterator[tuple[Change, ast.expr]]:
    for call in names.all(ast.Call):
        function, _ = names.callee(call)
        for path in names.paths(function):
            for change in _BY_FUNCTION.get(path, ()):
                if _shows(change, call):
                    yield change, call


def _shows(change: Change, call: ast.Call) -> bool:
    keywords = {keyword.arg for keyword in call.keywords}
    match change.sign:
        case Sign.CALL:
            return True
        case Sign.WITH_KEYWORD:
            return change.keyword in keywords
        case Sign.WITHOUT_KEYWORD:
            return change.keyword not in keywords
    return False
