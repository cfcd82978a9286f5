"""Keywords, and forms of argument, that a living function no longer takes."""

import ast

from ..._moves import Form, Move
from ..._moves.changes.shard_map import OLD_SHARD_MAP
from .. import call_edits, catalog
from ..context import Context
from ..rules import Rule
from ..text import Edit
from . import optimizer_state
from .argument_forms import Clues, has_form

_NAMED_SHAPES = ("NamedShape", "as_named_shape")


def check(context: Context) -> None:
    clues = Clues(
        has_named_shapes=any(move.name in _NAMED_SHAPES for move in context.moves),
        assigns_into_optimizer_state=optimizer_state.is_assigned_into(context.names),
    )
    for call in context.names.all(ast.Call):
        function, arguments = context.names.callee(call)
        for path in context.names.paths(function):
            replaced = context.unless_own(catalog.find(path))
            if replaced and replaced.move is OLD_SHARD_MAP:  # ours takes every old form of call
                continue
            for move in catalog.call_forms(path):
                if move.kind == "keyword":
                    for keyword in call.keywords:
                        if keyword.arg == move.keyword:
                            _check_keyword(context, function, keyword, move)
                elif has_form(move, arguments, call.keywords, clues):
                    _check_form(context, call, function, move)


def _check_keyword(context: Context, function: ast.expr, keyword: ast.keyword, move: Move) -> None:
    block = context.names.blocks[keyword]
    fixed = context.can_edit(Rule.KEYWORD, keyword) and context.is_plain(keyword)
    if move.native:
        fixed = fixed and _edit(context, function, call_edits.rename(block, keyword, move.native))
    elif move.stand_in:
        fixed = fixed and _use_stand_in(context, Rule.KEYWORD, function, move)
    elif move.deletable:
        fixed = fixed and _edit(context, function, call_edits.delete(block, keyword))
    else:
        fixed = False
    replacement = f"{move.native}=" if move.native else move.stand_in
    context.report(Rule.KEYWORD, keyword, move.old, move, replacement, fixed=fixed)


def _check_form(context: Context, call: ast.Call, function: ast.expr, move: Move) -> None:
    block = context.names.blocks[call]
    # Through `partial` or after a `*`, an argument's position is not the one that it seems.
    positions_known = (
        function is call.func
        and all(meaning.how != "partial" for meaning in context.names.meanings(function))
        and not any(isinstance(argument, ast.Starred) for argument in call.args)
    )
    edits, replacement = None, move.stand_in
    if move.form is Form.BY_POSITION:
        replacement = f"keywords after {move.positional[-1]}"
        edits = call_edits.name_arguments(block, call, len(move.positional), move.keyword_only)
    elif move.form is Form.BY_KEYWORD:
        replacement = f"positions for {', '.join(move.positional)}"
        edits = call_edits.unname_arguments(block, call, move.positional)
    can_edit = positions_known and context.can_edit(Rule.ARGUMENT, function)
    fixed = can_edit and context.is_plain(function) and _edit(context, function, edits)
    fixed = fixed or _use_stand_in(context, Rule.ARGUMENT, function, move)
    context.report(Rule.ARGUMENT, function, move.old, move, replacement, fixed=fixed)


def _edit(context: Context, function: ast.expr, edits: list[Edit] | None) -> bool:
    if edits is None or not context.names.is_certain(function):
        return False
    context.edits[context.names.blocks[function]] += edits
    return True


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
