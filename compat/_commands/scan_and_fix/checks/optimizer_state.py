"""Recognises code that needs an optimizer's state to be a list."""

import ast
import re

from ..scopes import Names

_STATE_NAME = re.compile(r"opt(imi[sz]er)?_?state\W*$", re.IGNORECASE)


def is_assigned_into(names: Names) -> bool:
    """Whether the file has a line such as `opt_state[-1] = ...`, on a list that it did not make."""
    states = {
        ast.unparse(_without_indices(node))
        for node in names.all(ast.Subscript)
        if isinstance(node.ctx, ast.Store) and _has_index(node)
    }
    own_lists = {
        ast.unparse(target)
        for assignment in names.all(ast.Assign)
        if states and _makes_list(assignment.value)
        for target in assignment.targets
    }
    return any(map(_STATE_NAME.search, states - own_lists))


def _has_index(node: ast.Subscript) -> bool:
    return ast.unparse(node.slice).removeprefix("-").isdecimal()


def _without_indices(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Subscript) and _has_index(node):
        node = node.value
    return node


def _makes_list(node: ast.expr) -> bool:
    match node:
        case ast.List() | ast.ListComp() | ast.BinOp(left=ast.List()):
            return True
        case ast.Call(func=ast.Name(id="list")):
            return True
    return False
