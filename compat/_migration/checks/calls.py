"""Keywords, and forms of argument, that a living function no longer takes."""

import ast

from ..._moves import Move
from .. import catalog
from ..context import Context
from ..rules import Rule
from ..text import Edit

_NAMED_SHAPES = {"compat.NamedShape", "compat.legacy.as_named_shape"}


def check(context: Context) -> None:
    has_named_shapes = any(move.stand_in in _NAMED_SHAPES for move in context.moves)
    for call in context.names.all(ast.Call):
        function, arguments = context.names.callee(call)
        for path in context.names.paths(function):
            for move in catalog.call_forms(path):
                if move.kind == "keyword":
                    for keyword in call.keywords:
                        if keyword.arg == move.parameter:
                            _check_keyword(context, function, keyword, move)
                elif _has_form(move.parameter, arguments, call.keywords, has_named_shapes):
                    fixed = _use_stand_in(context, Rule.ARGUMENT, function, move)
                    context.report(
                        Rule.ARGUMENT, function, move.old, move, move.stand_in, fixed=fixed
                    )


def _check_keyword(context: Context, function: ast.expr, keyword: ast.keyword, move: Move) -> None:
    fixed = context.can_edit(Rule.KEYWORD, keyword)
    if move.native:
        fixed = fixed and context.names.is_certain(function) and context.is_plain(keyword)
        if fixed:
            block = context.names.blocks[keyword]
            start = block.start(keyword)
            context.edits[block].append(Edit(start, start + len(move.parameter), move.native))
    else:
        fixed = fixed and _use_stand_in(context, Rule.KEYWORD, function, move)
    replacement = f"{move.native}=" if move.native else move.stand_in
    context.report(Rule.KEYWORD, keyword, move.old, move, replacement, fixed=fixed)


def _use_stand_in(context: Context, rule: Rule, function: ast.expr, move: Move) -> bool:
    if move.stand_in is None:
        return False
    callee_row = catalog.find(move.path)
    if callee_row and callee_row.replacement == move.stand_in:
        # The function itself is replaced, be it here, in its import or where its alias is made.
        is_alias = any(m.how in ("assignment", "partial") for m in context.names.meanings(function))
        if context.is_mended(function) or (is_alias and context.wants(Rule.NAME, function)):
            return True
    return context.redirect(rule, function, move.stand_in)


def _has_form(
    form: str, arguments: list[ast.expr], keywords: list[ast.keyword], has_named_shapes: bool
) -> bool:
    values = [*arguments, *(keyword.value for keyword in keywords)]
    match form:
        case "braces":
            return bool(arguments) and any("{" in text for text in _literal_text(arguments[0]))
        case "options by position":
            return len([a for a in arguments if not isinstance(a, ast.Starred)]) > 1
        case "NamedShape":
            # The shape may come from anywhere in the file, and the stand-in takes plain ones too.
            plain = len(values) < 2 or any(isinstance(v, ast.Tuple | ast.List) for v in values)
            return has_named_shapes and not plain
    return False


def _literal_text(node: ast.expr) -> list[str]:
    pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
    return [p.value for p in pieces if isinstance(p, ast.Constant) and isinstance(p.value, str)]
