"""Rewrites the names of one import statement with libcst, and keeps its layout and comments."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any

import libcst as cst

from .import_statements import DROP, KEEP


@lru_cache(maxsize=1024)
def replacement(source: str, targets: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The comments that lose their place, and the statements that replace `source`."""
    module: Any = cst.parse_module(source)
    statement = module.body[0].body[0].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
    is_from = isinstance(statement, cst.ImportFrom)
    if is_from and isinstance(statement.names, cst.ImportStar):
        return [], [f"from {targets[0]} import *"]

    # The names that each module is to supply; "" gathers those of a plain `import`.
    home = module.code_for_node(statement.module) if is_from else ""
    groups: dict[str, list[cst.ImportAlias]] = defaultdict(list)
    for alias, target in zip(statement.names, targets):
        if target == KEEP:
            groups[home].append(alias)
        elif target != DROP:
            binds_package = not is_from and alias.asname is None
            parent, _, name = ("", "", target) if binds_package else target.rpartition(".")
            groups[parent].append(_renamed(alias, name, keep_binding=not binds_package))

    # One group inherits the statement's layout. It goes last, to keep a comment that follows.
    heirs = [parent for parent in groups if bool(parent) == is_from]
    heir = home if home in heirs else next(reversed(heirs), None)
    nodes = [_fresh(parent, aliases) for parent, aliases in groups.items() if parent != heir]
    if heir is not None:
        inherited = statement.with_changes(names=_closed(groups[heir], statement.names[-1]))
        nodes.append(inherited.with_changes(module=_dotted(heir)) if is_from else inherited)

    statements = [module.code_for_node(node) for node in nodes]
    displaced = _comments(source) - _comments("\n".join(statements))
    return list(displaced.elements()), statements


@lru_cache(maxsize=1024)
def _dotted(path: str) -> Any:
    return cst.parse_expression(path)


def _renamed(alias: cst.ImportAlias, name: str, keep_binding: bool) -> cst.ImportAlias:
    bound = alias.evaluated_alias or alias.evaluated_name
    asname = alias.asname
    if keep_binding and asname is None and bound != name:
        asname = cst.AsName(cst.Name(bound))
    elif bound == name != alias.evaluated_name:
        asname = None
    return alias.with_changes(name=_dotted(name), asname=asname)


def _fresh(parent: str, aliases: list[cst.ImportAlias]) -> cst.CSTNode:
    bare = [
        cst.ImportAlias(alias.name, alias.asname and cst.AsName(alias.asname.name))
        for alias in aliases
    ]
    return cst.ImportFrom(_dotted(parent), bare) if parent else cst.Import(bare)


def _closed(aliases: list[cst.ImportAlias], old_last: cst.ImportAlias) -> list[cst.ImportAlias]:
    """End a shortened list of names the way the whole list ended."""
    *others, last = aliases
    own, closing = (getattr(alias.comma, "whitespace_after", None) for alias in (last, old_last))
    comma: Any = old_last.comma
    if isinstance(own, cst.ParenthesizedWhitespace) and isinstance(closing, type(own)):
        comma = comma.with_changes(whitespace_after=own.with_changes(last_line=closing.last_line))
    return [*others, last.with_changes(comma=comma)]


def _comments(imports: str) -> Counter[str]:
    return Counter(re.findall(r"#[^\r\n]*", imports))  # an import holds no string
