"""Places where a PartitionSpec is treated as a tuple. Types are unknown, so names have to tell."""

import ast
import re
from collections.abc import Iterator

from ...._catalog import Sign
from ..scopes import Names

_SPEC_NAME = re.compile(r"(.*_)?p?spec")
_ORDERINGS = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def uses(names: Names) -> Iterator[tuple[Sign, ast.expr]]:
    made = [call for call in names.all(ast.Call) if _is_the_class(names, call.func)]
    attributes = [node for node in names.all(ast.Attribute) if _is_spec_of_a_sharding(node)]
    is_imported = any(each.path.endswith(".PartitionSpec") for each in names.imports)
    if not (made or attributes or is_imported):
        return
    assigned = {
        target.id
        for node in names.all(ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name) and (node.value in made or node.value in attributes)
    }
    specs: list[ast.expr] = [*made]
    specs += (n for n in names.all(ast.Attribute) if _SPEC_NAME.fullmatch(n.attr))
    specs += (n for n in names.all(ast.Name) if n.id in assigned or _SPEC_NAME.fullmatch(n.id))
    for spec in specs:
        if _is_used_as_tuple(names, spec):
            yield Sign.SPEC_AS_TUPLE, spec
        if _is_used_as_key(names, spec):
            yield Sign.SPEC_AS_KEY, spec
    if any(_has_entries_read(names, spec) for spec in specs):
        yield from (
            (Sign.SPEC_ENTRIES, call) for call in made if any(map(_is_rewritten, call.args))
        )


def _is_the_class(names: Names, node: ast.expr) -> bool:
    return any(path.endswith(".PartitionSpec") for path in names.paths(node))


def _is_spec_of_a_sharding(node: ast.Attribute) -> bool:
    owner = getattr(node.value, "attr", None) or getattr(node.value, "id", "")
    return node.attr == "spec" and owner.endswith("sharding")


def _is_used_as_tuple(names: Names, spec: ast.expr) -> bool:
    match names.parents[spec]:
        case ast.BinOp(op=ast.Add() | ast.Mult()) | ast.AugAssign() | ast.Match():
            return True
        case ast.Compare(left=left, ops=[operator, *_], comparators=[right, *_]):
            if isinstance(operator, ast.Eq | ast.NotEq):
                is_reported = isinstance(spec, ast.Call)  # as a removed attribute
                return ast.Tuple in (type(left), type(right)) and not is_reported
            return isinstance(operator, _ORDERINGS)
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, classes]):
            tested = {getattr(n, "id", None) or getattr(n, "attr", None) for n in ast.walk(classes)}
            return not tested.isdisjoint({"tuple", "Sequence"})
        case ast.Call(func=function):
            return not {"json.dump", "json.dumps"}.isdisjoint(names.paths(function))
    return False


def _is_used_as_key(names: Names, spec: ast.expr) -> bool:
    match names.parents[spec]:
        case ast.Subscript(slice=key) | ast.DictComp(key=key):
            return key is spec
        case ast.Call(func=ast.Attribute(attr="get" | "setdefault"), args=[key, *_]):
            return key is spec
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[collection]):
            return key is spec and not isinstance(collection, ast.List | ast.Tuple)
        case ast.Dict(keys=keys):
            return spec in keys
    return False


def _has_entries_read(names: Names, spec: ast.expr) -> bool:
    match names.parents[spec]:
        case ast.Subscript(value=read) | ast.For(iter=read) | ast.comprehension(iter=read):
            return read is spec
        case ast.Call(func=ast.Name(id="tuple" | "list" | "enumerate" | "zip")):
            return True
    return False


def _is_rewritten(entry: ast.expr) -> bool:
    return isinstance(entry, ast.List) or (isinstance(entry, ast.Tuple) and len(entry.elts) < 2)
