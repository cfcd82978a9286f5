"""Turns a file that `fix` has been over from jax-compat to the module of helpers."""

import ast
import re
from collections.abc import Iterator

from ..._settings import RANDOM_STREAM_OPTION
from ..scan_and_fix.checks.changes import tested_classes
from ..scan_and_fix.context import Context
from ..scan_and_fix.import_statements import DROP
from ..scan_and_fix.rules import Rule
from ..scan_and_fix.scopes import Names
from ..scan_and_fix.text import Edit, SourceBlock, last_line
from .patch_edits import merged, wrapped
from .replacements import NARROWER

_OPTIMIZERS = "compat.legacy.optax."
#: Context managers that have "mesh" in their name, and are no mesh.
_ENTERING = re.compile(r"(^|\.)(compat\.(maps\.)?mesh|(set|use|new|use_abstract)_mesh)$")
#: What changes where Python finds modules, in Python and in IPython.
_PATH_CHANGE = re.compile(
    r"\bsys\.path(\.(insert|append|extend)\(|(\[.*\])? \+?= )|\b(chdir|addsitedir)\("
)
_CD = re.compile(rb"\s*%?cd\s")


def rename(context: Context, new_paths: dict[str, str], module: str, wraps_meshes: bool) -> None:
    """Adds the edits to the context."""
    names = context.names
    tested = (each for call in names.all(ast.Call) for each in tested_classes(call))
    kept = NARROWER.intersection(path for each in tested for path in names.paths(each))
    new_paths = {path: new for path, new in new_paths.items() if path not in kept}
    wraps = [*_meshes_entered(names, module)] if wraps_meshes else []
    for root in names.uses:
        chain = names.chain_from(root)
        found = [(link, path) for link in chain for path in names.paths(link)]
        for link, path in reversed(found):
            call = names.parents[link]
            if path.startswith(_OPTIMIZERS) and isinstance(call, ast.Call) and call.func is link:
                if context.redirect(Rule.NAME, link, f"optax.{path.removeprefix(_OPTIMIZERS)}"):
                    wrapper, outer = f"{module}.with_list_state", names.parents[call]
                    if not (isinstance(outer, ast.Call) and wrapper in names.paths(outer.func)):
                        wraps.append((call, wrapper))
                break
            if path == "compat.install" and isinstance(statement := names.parents[call], ast.Expr):
                context.edits[names.blocks[call]].append(
                    names.blocks[call].replace(statement, "pass")
                )
                context.mended_by_import.add(root)
                break
            # A bare name is changed where it is imported or assigned.
            if path in new_paths and link is not root:
                context.redirect(Rule.NAME, link, new_paths[path])
                break
    for found_import in names.imports:
        uses = (use for use in names.uses if use.id == found_import.name and _is_ours(names, use))
        target = new_paths.get(found_import.path)
        is_ours = found_import.path.partition(".")[0] == "compat"
        if not target and is_ours and found_import.name != "*":
            target = DROP if all(map(context.is_mended, uses)) else None
        if target and context.can_edit(Rule.NAME, found_import.alias):
            context.import_targets[found_import.statement][found_import.alias] = target
    for block in {names.blocks[node] for node, _ in wraps}:
        own = [(node, name) for node, name in wraps if names.blocks[node] is block]
        context.edits[block] += merged([edit for pair in own for edit in wrapped(block, *pair)])


def _is_ours(names: Names, use: ast.Name) -> bool:
    return any(path.partition(".")[0] == "compat" for path in names.paths(use))


def _meshes_entered(names: Names, module: str) -> Iterator[tuple[ast.expr, str]]:
    """What may be a mesh, by its name. The helper passes any other context manager through."""
    for item in names.all(ast.withitem):
        value = item.context_expr
        named = value.func if isinstance(value, ast.Call) else value
        texts = [*names.paths(named), ast.unparse(named)]
        is_frozen = value.lineno in names.blocks[value].frozen_lines
        if "mesh" in " ".join(texts).lower() and not (
            is_frozen or any(map(_ENTERING.search, texts))
        ):
            yield value, f"{module}.use_mesh"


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


def _chooses_stream(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value == RANDOM_STREAM_OPTION


def import_of(
    blocks: list[SourceBlock], package: str, always: bool, for_stream: bool = False
) -> Iterator[tuple[SourceBlock, Edit]]:
    """The edit that imports the package, if the file uses that name before any import does.

    With `for_stream`, the use is instead a statement that chooses the random stream.
    """
    names = Names(blocks)
    tops = [(block, statement) for block in blocks for statement in block.tree.body]
    is_import = lambda statement: isinstance(statement, ast.Import | ast.ImportFrom)

    def is_bound(name: ast.Name) -> bool:
        found = [meaning.source for meaning in names.meanings(name)]
        scopes = [each.scope is not names.module or not each.conditional for each in found if each]
        return any(scopes) or (package in names.bound and not always)

    users = [
        at
        for at, (_, statement) in enumerate(tops)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and node.id == package and not is_bound(node)
    ]
    if for_stream:
        users = [at for at, (_, s) in enumerate(tops) if any(map(_chooses_stream, ast.walk(s)))]
        if not users or any(_imports(statement, package) for _, statement in tops[: users[0]]):
            return
    is_imported = any(
        each.path.partition(".")[0] == package
        and each.scope is names.module
        and not each.conditional
        for each in names.imports
    )
    if not tops or not (users or (always and not is_imported)):
        return
    first_use = min(users, default=len(tops))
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
        line = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        start = block.line_start(line)
        yield block, Edit(start, start, f"import {package}{block.newline(line)}")
        return
    block, statement = tops[at]
    if block.indent(statement) is None:  # it shares its line
        yield block, Edit(block.end(statement), block.end(statement), f"; import {package}")
        return
    line = last_line(statement)
    end = block.line_start(line) + len(block.lines[line - 1].rstrip(b"\r\n"))
    yield block, Edit(end, end, f"{block.newline(line)}import {package}")
