"""Imports of removed modules and names."""

import ast
from dataclasses import dataclass

from .. import catalog
from ..catalog import Match
from ..context import Context
from ..import_statements import DROP, KEEP
from ..scopes import Import, Variable


@dataclass
class OldImport:
    match: Match
    #: The path to import instead, or `KEEP` or `DROP`.
    target: str
    left_alone: bool

    @property
    def is_replaced(self) -> bool:
        return self.target != KEEP


def plan(context: Context) -> dict[Import, OldImport]:
    """Decide what becomes of each import. The uses are looked at before `finish` acts on it."""
    planned = {}
    for found in context.names.imports:
        match = context.unless_own(_match(found))
        if match and match.old != catalog.BASE_CLASS_ONLY:
            can_edit = context.can_edit(match.rule, found.alias)
            planned[found] = OldImport(
                match,
                _target(context, found, match) if can_edit else KEEP,
                context.is_left_alone(match.rule, found.alias),
            )
    return planned


def finish(context: Context, planned: dict[Import, OldImport]) -> None:
    unneeded = _unneeded_variables(context)
    exported = {node.value for node in context.names.all(ast.Constant)}  # as in `__all__`
    for found, old_import in planned.items():
        match, target = old_import.match, old_import.target
        can_go = found.scope.variables.get(found.name) in unneeded and found.name not in exported
        if target == KEEP and can_go and context.can_edit(match.rule, found.alias):
            target = DROP
        context.report(
            match.rule,
            found.alias,
            ".".join([match.old, *match.rest]),
            match.removal,
            match.new_path,
            fixed=target != KEEP,
            note="the import can go" if target != KEEP and not match.new_path else "",
            needs_person=match.lacks_stand_in,
        )
        if target != KEEP:
            context.import_targets[found.statement][found.alias] = target


def _match(found: Import) -> Match | None:
    if isinstance(found.statement, ast.Import):
        return catalog.find_module(found.path)
    module = found.path if found.name == "*" else found.path.rpartition(".")[0]
    return catalog.find(found.path) or catalog.find_module(module)


def _target(context: Context, found: Import, match: Match) -> str:
    if found.binds_package and "." not in found.path:  # the package itself is gone
        return KEEP
    if found.binds_package:  # only the package is bound; each use is rewritten by itself
        is_repeated = found.scope is context.names.module and context.new_imports.has_run(
            found.name, before=found.statement
        )
        return DROP if is_repeated else found.name
    if found.path == catalog.CONFIG and found.name != "*":
        return found.path
    return match.new_path or KEEP


def _unneeded_variables(context: Context) -> set[Variable | None]:
    """Those whose every use was rewritten. One with no use may be there for other files."""
    rewritten: set[Variable | None] = set()
    needed: set[Variable | None] = {None}
    for root in context.names.uses:
        group = rewritten if root in context.redirects else needed
        group.update(meaning.variable for meaning in context.names.meanings(root))
    return rewritten - needed
