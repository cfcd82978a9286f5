"""Code that uses `jax.shard_map` if there is one, and otherwise the old `shard_map`.

Only its source tells such code from code that means today's `jax.shard_map`. Where the signs are
mixed, it gets today's, and a notice.
"""

import ast
import functools
import re
import sys
from types import CodeType, FrameType

from ..._settings import settings
from .. import usage
from ..patcher import Patcher
from ..refusal import statements_around
from .removed_names import withhold

_OLD_IMPORT = re.compile(r"experimental(\.| import [\w, ]*)shard_map\b")
_told_files: set[str] = set()


def take_fallback(patcher: Patcher) -> None:
    def is_withheld_from(frame: FrameType) -> bool:
        if not patcher.applies_to(frame) or usage.is_of_python(frame):
            return False
        asks, names_old = _signs(frame.f_code, frame.f_code.co_filename, frame.f_lineno)
        if asks and names_old:
            patcher.record()
        elif asks or names_old:
            _tell(frame)
        return asks and names_old

    if "shard_map" in vars(patcher.module):
        withhold(patcher, "shard_map", is_withheld_from)


@functools.cache
def _signs(code: CodeType, file: str, line: int) -> tuple[bool, bool]:
    """Whether the line asks if `jax.shard_map` exists, and whether its file names the old one."""
    tree, around = statements_around(file, line)
    if not around:  # as under `python -c`
        return False, "jax.experimental.shard_map" in code.co_names
    asks = _is_tried(around) or any(_is_query(node, line) for node in ast.walk(around[-1]))
    return asks, bool(_OLD_IMPORT.search(ast.unparse(tree)))


def _is_tried(around: list[ast.stmt]) -> bool:
    """Whether the innermost statement only fetches the name, in a block that expects an error."""
    match around[-2:]:
        case [
            ast.Try(body=body, handlers=[_, *_]) | ast.With(body=body) as block,
            ast.ImportFrom() | ast.Assign() | ast.Expr() as statement,
        ] if statement in body:
            if isinstance(block, ast.With) and "suppress" not in ast.unparse(block.items[0]):
                return False
            calls = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
            return not any(ast.unparse(call).endswith("shard_map") for call in calls)
    return False


def _is_query(node: ast.AST, line: int) -> bool:
    match node:
        case ast.Call(ast.Name("hasattr")) | ast.Call(ast.Name("getattr"), [_, _, _]):
            return node.lineno <= line <= (node.end_lineno or 0)
    return False


def _tell(frame: FrameType) -> None:
    if (file := frame.f_code.co_filename) not in _told_files:
        _told_files.add(file)
        print(
            f"jax-compat: {file}:{frame.f_lineno} gets today's jax.shard_map, which JAX "
            f"{settings.old_version} did not have. If the code used jax.experimental.shard_map "
            "on that release, its gradients may differ now: use compat.shard_map.",
            file=sys.stderr,
        )
