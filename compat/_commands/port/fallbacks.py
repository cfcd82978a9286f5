"""Makes code that tries `jax.shard_map` first take its fallback, as it did on the old JAX."""

import ast
import re
from collections import defaultdict

from packaging.version import Version

from ..scan_and_fix.guards import probed_paths
from ..scan_and_fix.scopes import Names
from ..scan_and_fix.text import Edit, SourceBlock, last_line

PATCH = "shard-map-fallback"
NEW_SHARD_MAP_FROM = Version("0.6.0")
_NEW = "jax.shard_map"
_OLD = re.compile(r"experimental(\.| import [\w, ]*)shard_map\b")


def edits_for(blocks: list[SourceBlock]) -> dict[SourceBlock, list[Edit]]:
    edits: dict[SourceBlock, list[Edit]] = defaultdict(list)
    if not any(_OLD.search(ast.unparse(block.tree)) for block in blocks):
        return edits
    names = Names(blocks)
    for call in names.all(ast.Call):
        block = names.blocks[call]
        if _NEW in probed_paths(call, names) and call.lineno not in block.frozen_lines:
            if ast.unparse(call.func) == "hasattr":
                edits[block].append(block.replace(call, "False"))
            elif call.args[2:]:
                edits[block].append(block.replace(call, f"({ast.unparse(call.args[2])})"))
    suppressing = [w for w in names.all(ast.With) if "suppress" in ast.unparse(w.items[0])]
    attempts: list[ast.Try | ast.With] = [t for t in names.all(ast.Try) if t.handlers]
    for attempt in [*attempts, *suppressing]:
        block = names.blocks[attempt]
        for statement in attempt.body:
            error = _old_error(statement, names)
            if error and statement.lineno not in block.frozen_lines:
                edits[block].append(_failing(block, attempt, statement, error))
    return edits


def _old_error(statement: ast.stmt, names: Names) -> str | None:
    """What the statement raised, if it only fetches the new function."""
    match statement:
        case ast.ImportFrom(module="jax", names=aliases, level=0):
            return "ImportError" if any(each.name == "shard_map" for each in aliases) else None
        case ast.Assign(value=value) | ast.Expr(value=value):
            fetched = names.callee(value)[0] if isinstance(value, ast.Call) else value
            is_called = isinstance(value, ast.Call) and fetched is value.func
            return "AttributeError" if _NEW in names.paths(fetched) and not is_called else None
    return None


def _failing(block: SourceBlock, attempt: ast.stmt, statement: ast.stmt, error: str) -> Edit:
    match attempt:
        case ast.Try(
            body=[_], handlers=[ast.ExceptHandler(name=None, body=[only])], finalbody=[]
        ) if only.lineno == last_line(only):
            return Edit(
                block.start(attempt),
                block.end(attempt),
                block.data[block.start(only) : block.end(only)].decode(),
            )
    return block.replace(statement, f'raise {error}("jax.shard_map gives other gradients")')
