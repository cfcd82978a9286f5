"""Removed attributes of arrays and specs. Types are unknown, so only plain cases are reported."""

import ast
import re

from ...._catalog import Removal
from .. import catalog
from ..context import Context
from ..rules import Rule

_SPEC = "jax.sharding.PartitionSpec"
_BY_NAME = {removal.name: removal for removal in catalog.ATTRIBUTES.values()}
_MAKES_ARRAYS = re.compile(r"jax\.numpy\.(?!unique_)\w+")
#: Names that hardly anything but a JAX array has.
_TELLTALE = {"device_buffer", "device_buffers", "block_host_until_ready", "named_shape"}


def check(context: Context) -> None:
    names = context.names
    if not any(found.path.partition(".")[0] == "jax" for found in names.imports):
        return
    attributes = names.all(ast.Attribute)
    own = set(names.bound) | {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    methods = {function.name for function in names.all(ast.FunctionDef)}

    for node in attributes:
        if removal := _BY_NAME.get(node.attr):
            maker = _maker(context, node.value)
            owner = "jax.Array" if _MAKES_ARRAYS.fullmatch(maker) else maker
            telltale = node.attr in _TELLTALE and node.attr not in own and _is_value(context, node)
            if telltale or f"{owner}.{node.attr}" in catalog.ATTRIBUTES:
                _report(context, node, f"the attribute {node.attr}", removal)
        elif node.attr == "device" and "device" not in methods and _is_value(context, node):
            match names.parents[node]:
                case ast.Call(func=function, args=[], keywords=[]) if function is node:
                    removal = catalog.ATTRIBUTES["jax.Device.__call__"]
                    _report(context, node, "the method device()", removal)

    for comparison in names.all(ast.Compare):
        sides = [comparison.left, *comparison.comparators]
        if (
            isinstance(comparison.ops[0], ast.Eq | ast.NotEq)
            and any(isinstance(side, ast.Tuple) for side in sides)
            and any(_maker(context, side) == _SPEC for side in sides)
        ):
            removal = catalog.ATTRIBUTES[f"{_SPEC}.__eq__"]
            _report(context, comparison, "equality of a PartitionSpec and a tuple", removal)


def _report(context: Context, node: ast.expr, name: str, removal: Removal) -> None:
    context.report(Rule.ATTRIBUTE, node, name, removal, None, fixed=False)


def _is_value(context: Context, node: ast.Attribute) -> bool:
    """Whether the attribute's owner is computed, and not something imported."""
    return all(meaning.how == "call" for meaning in context.names.meanings(node))


def _maker(context: Context, node: ast.expr) -> str:
    """Today's path of the function that certainly returned this value, or ""."""
    if isinstance(node, ast.Call):
        source, makers = node.func, context.names.paths(node.func)
    else:  # a variable that was assigned a call's result
        paths = context.names.paths(node)
        source, makers = node, [path.removesuffix("()") for path in paths if path.endswith("()")]
    if not (makers and context.names.is_certain(source)):
        return ""
    path = makers[0]
    match = catalog.find(path)
    return (match and match.removal.native) or path
