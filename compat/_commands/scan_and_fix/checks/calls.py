"""Keywords, and forms of argument, that a living function no longer takes."""

import ast

from ...._catalog import Form, Removal
from ...._catalog.changes.shard_map import OLD_SHARD_MAP
from .. import call_edits, catalog
from ..context import Context
from ..rules import Rule
from ..text import Edit
from . import optimizer_state
from .argument_forms import Clues, has_form

_NAMED_SHAPES = ("NamedShape", "as_named_shape")


def check(context: Context) -> None:
    clues = Clues(
        has_named_shapes=any(removal.name in _NAMED_SHAPES for removal in context.removals),
        assigns_into_optimizer_state=optimizer_state.is_assigned_into(context.names),
    )
    for call in context.names.all(ast.Call):
        function, arguments = context.names.callee(call)
        for path in context.names.paths(function):
            replaced = context.unless_own(catalog.find(path))
            if replaced and replaced.removal is OLD_SHARD_MAP:  # ours takes every old form of call
                continue
            for removal in catalog.call_forms(path):
                if removal.kind == "keyword":
                    for keyword in call.keywords:
                        if keyword.arg == removal.keyword:
                            _check_keyword(context, function, keyword, removal)
                elif has_form(removal, arguments, call.keywords, clues):
                    _check_form(context, call, function, removal)


def _check_keyword(
    context: Context, function: ast.expr, keyword: ast.keyword, removal: Removal
) -> None:
    block = context.names.blocks[keyword]
    fixed = context.can_edit(Rule.KEYWORD, keyword) and context.is_plain(keyword)
    if removal.native:
        fixed = fixed and _edit(
            context, function, call_edits.rename(block, keyword, removal.native)
        )
    elif removal.stand_in:
        fixed = fixed and _use_stand_in(context, Rule.KEYWORD, function, removal)
    elif removal.deletable:
        fixed = fixed and _edit(context, function, call_edits.delete(block, keyword))
    else:
        fixed = False
    replacement = f"{removal.native}=" if removal.native else removal.stand_in
    context.report(Rule.KEYWORD, keyword, removal.old, removal, replacement, fixed=fixed)


def _check_form(context: Context, call: ast.Call, function: ast.expr, removal: Removal) -> None:
    block = context.names.blocks[call]
    # Through `partial` or after a `*`, an argument's position is not the one that it seems.
    positions_known = (
        function is call.func
        and all(meaning.how != "partial" for meaning in context.names.meanings(function))
        and not any(isinstance(argument, ast.Starred) for argument in call.args)
    )
    edits, replacement = None, removal.stand_in
    if removal.form is Form.BY_POSITION:
        replacement = f"keywords after {removal.positional[-1]}"
        edits = call_edits.name_arguments(
            block, call, len(removal.positional), removal.keyword_only
        )
    elif removal.form is Form.BY_KEYWORD:
        replacement = f"positions for {', '.join(removal.positional)}"
        edits = call_edits.unname_arguments(block, call, removal.positional)
    can_edit = positions_known and context.can_edit(Rule.ARGUMENT, function)
    fixed = can_edit and context.is_plain(function) and _edit(context, function, edits)
    fixed = fixed or _use_stand_in(context, Rule.ARGUMENT, function, removal)
    context.report(Rule.ARGUMENT, function, removal.old, removal, replacement, fixed=fixed)


def _edit(context: Context, function: ast.expr, edits: list[Edit] | None) -> bool:
    if edits is None or not context.names.is_certain(function):
        return False
    context.edits[context.names.blocks[function]] += edits
    return True


def _use_stand_in(context: Context, rule: Rule, function: ast.expr, removal: Removal) -> bool:
    if removal.stand_in is None:
        return False
    callee_row = catalog.find(removal.path)
    if callee_row and callee_row.replacement == removal.stand_in:
        # The function itself is replaced, be it here, in its import or where its alias is made.
        is_alias = any(m.how in ("assignment", "partial") for m in context.names.meanings(function))
        if context.is_mended(function) or (is_alias and context.wants(Rule.NAME, function)):
            return True
    return context.redirect(rule, function, removal.stand_in)
