"""Turns a file that `fix` has been over from jax-compat to the module of helpers."""

import ast
import re
from collections.abc import Iterator

from ..scan_and_fix.checks.changes import tested_classes
from ..scan_and_fix.context import Context
from ..scan_and_fix.import_statements import DROP
from ..scan_and_fix.rules import Rule
from ..scan_and_fix.scopes import Names
from .patch_edits import merged, wrapped
from .replacements import NARROWER

_OPTIMIZERS = "compat.legacy.optax."
#: Context managers that have "mesh" in their name, and are no mesh.
_ENTERING = re.compile(r"(^|\.)(compat\.(maps\.)?mesh|(set|use|new|use_abstract)_mesh)$")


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
    decorators = (each for node in names.all(ast.FunctionDef) for each in node.decorator_list)
    for value in [
        *contexts(names),
        *(d for d in decorators if _name_of(d).lower().endswith("mesh")),
    ]:
        texts = [
            *names.paths(value.func if isinstance(value, ast.Call) else value),
            _name_of(value),
        ]
        is_frozen = value.lineno in names.blocks[value].frozen_lines
        if "mesh" in " ".join(texts).lower() and not (
            is_frozen or any(map(_ENTERING.search, texts))
        ):
            yield value, f"{module}.use_mesh"


def _name_of(value: ast.expr) -> str:
    return ast.unparse(value.func if isinstance(value, ast.Call) else value)


def contexts(names: Names) -> Iterator[ast.expr]:
    """What is entered by `with`, or on an `ExitStack`."""
    yield from (item.context_expr for item in names.all(ast.withitem))
    for call in names.all(ast.Call):
        match call:
            case ast.Call(func=ast.Attribute(attr="enter_context"), args=[value]):
                yield value
