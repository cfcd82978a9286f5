"""Places where the source shows that a changed behaviour may matter."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from ...._catalog import CHANGES, Change, Sign
from ..context import Context
from ..findings import Finding, Mend
from ..rules import Rule
from ..scopes import Names
from . import specs

_BY_FUNCTION: dict[str, list[Change]] = defaultdict(list)
_BY_MEMBER: dict[str, list[Change]] = defaultdict(list)
for _change in CHANGES:
    for _path in _change.functions:
        _BY_FUNCTION[_path].append(_change)
    if _change.sign in (Sign.ATTRIBUTE, Sign.METHOD):
        for _word in _change.words.split():
            _BY_MEMBER[_word].append(_change)


def check(context: Context) -> list[Finding]:
    """The first sign of each change. It counts only if the code turns out to be old enough."""
    found: dict[Change, list[Finding]] = defaultdict(list)
    for change, node in signs(context.names):
        rule, mend = Rule.RESTORED, Mend.RUNNER
        if not change.is_restored:
            rule, mend = Rule.NOT_RESTORED, Mend.PERSON
        if context.wants(rule, node):
            place, message = context.locate(node), _describe(change)
            found[change].append(Finding(rule, place, message, mend, change.name, change=change))
    return [min(findings, key=Finding.place) for findings in found.values()]


def _describe(change: Change) -> str:
    runner = f", or run with --as below {change.changed}" if change.is_restored else ""
    return (
        f"{change.name}: before JAX {change.changed}, {change.old}; now {change.new}; "
        f"{change.advice}{runner}"
    )


def calls(names: Names) -> Iterator[tuple[Change, ast.expr]]:
    """Each call of a function that has changed, whatever its arguments."""
    for call in names.all(ast.Call):
        for path in names.paths(names.callee(call)[0]):
            yield from ((change, call) for change in _BY_FUNCTION.get(path, ()))


def signs(names: Names) -> Iterator[tuple[Change, ast.expr]]:
    def changes_of(node: ast.expr) -> Iterator[Change]:
        return (change for path in names.paths(node) for change in _BY_FUNCTION.get(path, ()))

    operands = {side for node in names.all(ast.BinOp) for side in (node.left, node.right)}
    for call in names.all(ast.Call):
        for change in changes_of(names.callee(call)[0]):
            if _shows(change, call) or (change.sign is Sign.OPERAND and call in operands):
                yield change, call
        for tested in tested_classes(call):
            yield from ((c, tested) for c in changes_of(tested) if c.sign is Sign.INSTANCE_TEST)
    for base in (base for node in names.all(ast.ClassDef) for base in node.bases):
        yield from ((c, base) for c in changes_of(base) if c.sign is Sign.SUBCLASS)
    called = {change for change, _ in calls(names)}
    for node in names.all(ast.Attribute):
        for change in _BY_MEMBER.get(node.attr, ()):
            if change in called or change.sign is Sign.METHOD:
                yield change, node
    for sign, use in specs.uses(names):
        yield from ((change, use) for change in CHANGES if change.sign is sign)


def tested_classes(call: ast.Call) -> list[ast.expr]:
    """The classes that the call names, if it is one of `isinstance`."""
    match call:
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, classes]):
            return [n for n in ast.walk(classes) if isinstance(n, ast.Name | ast.Attribute)]
    return []


def _shows(change: Change, call: ast.Call) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    match change.sign:
        case Sign.CALL:
            return True
        case Sign.WITH_WORD | Sign.WITHOUT_WORD:
            has_word = not _words(call).isdisjoint(change.words.split())
            return has_word == (change.sign is Sign.WITH_WORD)
        case Sign.ON_INTEGER:
            return any(_is_literal(argument, int) for argument in arguments[:1])
        case Sign.WITH_FLOAT:
            return any(_is_literal(argument, float) for argument in arguments)
        case Sign.WITH_LIST:
            return any(isinstance(argument, ast.List | ast.Tuple) for argument in arguments)
        case Sign.WITH_NONE:
            items = [
                item for argument in call.args for item in getattr(argument, "elts", [argument])
            ]
            return any(_is_literal(item, type(None)) for item in items)
    return False


def _is_literal(node: ast.expr, kind: type) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Constant) and type(node.value) is kind


def _words(call: ast.Call) -> set[str]:
    """The call's own keywords, each with its `=`, and the names and strings in its arguments."""
    words = {f"{keyword.arg}=" for keyword in call.keywords}
    for node in ast.walk(call):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                words.add(word)
    return words
