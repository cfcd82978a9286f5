"""Rewrites one import statement. Every name that it bound stays bound."""

import ast
import copy
from collections.abc import Iterator

from .scopes import ImportStatement
from .text import Edit, SourceBlock, SourceError, last_line

KEEP = "<keep>"
DROP = "<drop>"


def rewrite(
    block: SourceBlock, statement: ImportStatement, changed: dict[ast.alias, str], keep_layout: bool
) -> Edit:
    """`changed` has, for some names of the statement, `DROP` or the path to import instead."""
    targets = tuple(changed.get(alias, KEEP) for alias in statement.names)
    if not keep_layout:
        return block.replace(statement, "; ".join(_one_for_each_name(statement, targets)) or "pass")
    from .import_layout import replacement  # libcst is optional, and slow to import

    comments, statements = replacement(block.source_of(statement), targets)
    indent = block.indent(statement)
    if indent is None:
        if comments:
            raise SourceError(f"line {statement.lineno}: put this import on a line of its own")
        return block.replace(statement, "; ".join(statements or ["pass"]))
    if statements or comments or block.trailer(statement) or indent:
        separator = block.newline(statement.lineno) + indent
        return block.replace(statement, separator.join(comments + (statements or ["pass"])))
    return Edit(block.start(statement), block.line_start(last_line(statement) + 1), "")


def _one_for_each_name(statement: ImportStatement, targets: tuple[str, ...]) -> Iterator[str]:
    for alias, target in zip(statement.names, targets):
        parent, _, name = target.rpartition(".")
        if target == KEEP:
            alone = copy.copy(statement)
            alone.names = [alias]
            yield ast.unparse(alone)
        elif target == DROP:
            continue
        elif alias.name == "*":
            yield f"from {target} import *"
        elif isinstance(statement, ast.Import) and not alias.asname:
            yield f"import {target}"
        else:
            yield (
                f"from {parent} " * bool(parent) + f"import {name} as {alias.asname or alias.name}"
            )
