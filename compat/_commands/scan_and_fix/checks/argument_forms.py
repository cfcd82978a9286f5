"""Recognises the table's forms of argument, as far as the source shows them."""

import ast
from dataclasses import dataclass

from ...._catalog import Form, Removal


@dataclass(frozen=True)
class Clues:
    """What the rest of a file says about its calls."""

    has_named_shapes: bool
    assigns_into_optimizer_state: bool


def has_form(
    removal: Removal, arguments: list[ast.expr], keywords: list[ast.keyword], clues: Clues
) -> bool:
    """A form that depends on values at run time is never recognised."""
    values = [*arguments, *(keyword.value for keyword in keywords)]
    unstarred = [argument for argument in arguments if not isinstance(argument, ast.Starred)]
    match removal.form:
        case Form.BY_POSITION:
            return len(unstarred) > len(removal.positional)
        case Form.OPTIONS_BY_POSITION:
            return len(unstarred) > 1
        case Form.BY_KEYWORD:
            return any(keyword.arg in removal.positional for keyword in keywords)
        case Form.LISTS:
            return any(map(_is_list, arguments[: removal.array_count]))
        case Form.NESTED_LISTS:
            return bool(arguments) and any(map(_is_list, _items(arguments[0])))
        case Form.BRACES:
            return bool(arguments) and any("{" in text for text in _strings(arguments[0]))
        case Form.NAMED_AXIS:
            axes = [*arguments[1:], *(k.value for k in keywords if k.arg == "axis")]
            return any(_strings(item) for axis in axes for item in [axis, *_items(axis)])
        # A shape may come from anywhere in the file, and the stand-ins take plain ones too.
        case Form.NAMED_SHAPE:
            is_plain = len(values) < 2 or any(isinstance(v, ast.Tuple | ast.List) for v in values)
            return clues.has_named_shapes and not is_plain
        case Form.NAMED_SHAPE_FOR_RESULT:
            return clues.has_named_shapes
        case Form.LIST_STATE:
            return clues.assigns_into_optimizer_state
    return False


def _is_list(node: ast.expr) -> bool:
    return isinstance(node, ast.List | ast.ListComp)


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple | ast.List) else []


def _strings(node: ast.expr) -> list[str]:
    pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
    return [p.value for p in pieces if isinstance(p, ast.Constant) and isinstance(p.value, str)]
