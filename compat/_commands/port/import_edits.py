"""Finds the place for a new import: before its first use, but after the program has set up JAX."""

import ast
import re
from collections.abc import Iterable, Iterator

from ..._settings import RANDOM_STREAM_OPTION
from ..scan_and_fix.scopes import Names
from ..scan_and_fix.text import Edit, SourceBlock, last_line

#: What changes where Python finds modules, in Python and in IPython.
_PATH_CHANGE = re.compile(
    r"\bsys\.path(\.(insert|append|extend)\(|(\[.*\])? \+?= )|\b(chdir|addsitedir)\("
)
_CD = re.compile(rb"\s*%?cd\s")


def _changes_path(block: SourceBlock, statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return False
    magics = block.frozen_lines.intersection(range(statement.lineno, last_line(statement) + 1))
    is_cd = any(_CD.match(block.lines[line - 1]) for line in magics)
    return is_cd or bool(_PATH_CHANGE.search(ast.unparse(statement)))


def _imports(statement: ast.stmt, package: str) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == package
    return isinstance(statement, ast.Import) and any(a.name == package for a in statement.names)


def early_import(blocks: list[SourceBlock], module: str) -> tuple[int, int] | None:
    """The block's index and the line of an import of the module, before `sys.path` is changed."""
    found = None
    for index, block in enumerate(blocks):
        for statement in block.tree.body:
            if found and _changes_path(block, statement):
                return found
            if not found and _imports(statement, module):
                found = index, statement.lineno
    return None


def unbound_uses(names: Names, package: str) -> list[ast.AST]:
    """The uses of that name that no import is sure to precede."""
    if package in names.bound and not any(each.name == package for each in names.imports):
        return []
    is_sure = lambda found: found and (found.scope is not names.module or not found.conditional)
    uses = (use for use in names.all(ast.Name) if use.id == package)
    return [use for use in uses if not any(is_sure(each.source) for each in names.meanings(use))]


def uses_of_stream(names: Names, lines: Iterable[tuple[SourceBlock, int]]) -> list[ast.AST]:
    """The calls on those lines, which made keys, and the places that choose a random stream."""
    lines = set(lines)
    calls = [call for call in names.all(ast.Call) if (names.blocks[call], call.lineno) in lines]
    return [*calls, *(c for c in names.all(ast.Constant) if c.value == RANDOM_STREAM_OPTION)]


def imports_for(
    blocks: list[SourceBlock], names: Names, package: str, users: list[ast.AST] | None
) -> Iterator[tuple[SourceBlock, Edit]]:
    """The edits that import the package before those nodes, or with None, in any case."""
    tops = [(block, statement) for block in blocks for statement in block.tree.body]
    of_jax = [each.statement for each in names.imports if each.path.partition(".")[0] == "jax"]
    if users and of_jax and all(_is_in_function(names, each) for each in of_jax):
        yield from _local_imports(names, package, users)
    elif tops and users != []:
        index = {statement: at for at, (_, statement) in enumerate(tops)}
        statements = ([*_statements_around(names, user)][-1] for user in users or ())
        yield _top_import(tops, package, min(map(index.__getitem__, statements), default=len(tops)))


def is_imported_before(names: Names, package: str, node: ast.AST) -> bool:
    """In any form, and whichever way the program takes to that node."""
    earlier = (each for s in _statements_around(names, node) for each in _before(names, s))
    return any(_imports(statement, package) for statement in earlier)


def _before(names: Names, statement: ast.stmt) -> list[ast.stmt]:
    """In the same body. A notebook's cells are one body."""
    parent = names.parents[statement]
    bodies = [getattr(parent, field, []) for field in ("body", "orelse", "finalbody")]
    if isinstance(parent, ast.Module):
        blocks = dict.fromkeys(names.blocks.values())
        bodies = [[each for block in blocks for each in block.tree.body]]
    body = next(body for body in bodies if statement in body)
    return body[: body.index(statement)]


def _statements_around(names: Names, node: ast.AST) -> Iterator[ast.stmt]:
    """From the inside out."""
    while node in names.parents:
        if isinstance(node, ast.stmt):
            yield node
        node = names.parents[node]


def _is_in_function(names: Names, node: ast.AST) -> bool:
    functions = ast.FunctionDef | ast.AsyncFunctionDef
    return any(isinstance(each, functions) for each in _statements_around(names, node))


def _local_imports(
    names: Names, package: str, users: list[ast.AST]
) -> Iterator[tuple[SourceBlock, Edit]]:
    """A file that imports JAX only in its functions may have to set JAX's variables first."""
    served: set[ast.stmt] = set()
    for user in sorted(users, key=lambda node: getattr(node, "lineno", 0)):
        block, around = names.blocks[user], [*_statements_around(names, user)]
        if served.isdisjoint(each for s in around for each in [s, *_before(names, s)]):
            statement = next((s for s in around if _can_precede(names, s)), around[-1])
            served.add(statement)
            yield block, _import_above(block, statement, package)


def _can_precede(names: Names, statement: ast.stmt) -> bool:
    """Not where a class would get the name, and not on a line that is shared or an `elif`."""
    block = names.blocks[statement]
    text = block.lines[statement.lineno - 1]
    starts_line = not text[: statement.col_offset].strip() and not text.lstrip().startswith(b"elif")
    return starts_line and not isinstance(names.parents[statement], ast.ClassDef)


def _import_above(block: SourceBlock, statement: ast.stmt, package: str) -> Edit:
    line = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    start, text = block.line_start(line), block.lines[line - 1]
    indent = text[: len(text) - len(text.lstrip())].decode()
    return Edit(start, start, f"{indent}import {package}{block.newline(line)}")


def _top_import(
    tops: list[tuple[SourceBlock, ast.stmt]], package: str, first_use: int
) -> tuple[SourceBlock, Edit]:
    is_import = lambda statement: isinstance(statement, ast.Import | ast.ImportFrom)
    # Not before JAX's import, since a program may have to set JAX's variables first.
    imports = [at for at, (_, statement) in enumerate(tops[:first_use]) if is_import(statement)]
    of_jax = [at for at in imports if re.search(r"\bjax\b", ast.unparse(tops[at][1]))]
    at = next(iter(of_jax or imports[-1:]), -1)
    if package != "jax":  # the helpers may be in a folder that the file itself puts on the path
        at = max([at, *(n for n, top in enumerate(tops[:first_use]) if _changes_path(*top))])
    while at + 1 in imports and tops[at + 1][0] is tops[at][0]:
        at += 1
    is_magic = at >= 0 and tops[at][1].lineno in tops[at][0].frozen_lines
    if at < 0 or (is_magic and at + 1 < len(tops)):
        block, statement = tops[at + 1 if is_magic else min(first_use, len(tops) - 1)]
        return block, _import_above(block, statement, package)
    block, statement = tops[at]
    if block.indent(statement) is None:  # it shares its line
        return block, Edit(block.end(statement), block.end(statement), f"; import {package}")
    line = last_line(statement)
    end = block.line_start(line) + len(block.lines[line - 1].rstrip(b"\r\n"))
    return block, Edit(end, end, f"{block.newline(line)}import {package}")
