"""The old `shard_map`, and the call primitives that old bodies bound."""

import ast
import functools
import re
from collections.abc import Callable
from types import FrameType
from typing import Any

from jax.extend import linear_util
from jax.extend.core import primitives

from ..patcher import Patcher
from ..refusal import statements_around
from .removed_names import withhold

_OLD_PATH = re.compile(r"experimental(\.| import [\w, ]*)shard_map\b")


def old_shard_map(patcher: Patcher) -> None:
    from ..._engine.maps import shard_map  # only for a program that imports the old module

    patcher.wrap(lambda today, *args, **kwargs: shard_map(*args, **kwargs))


def take_fallback(patcher: Patcher) -> None:
    def is_withheld_from(frame: FrameType) -> bool:
        if not (patcher.applies_to(frame) and _probes(frame.f_code.co_filename, frame.f_lineno)):
            return False
        patcher.record()
        return True

    withhold(patcher, "shard_map", is_withheld_from)


@functools.cache
def _probes(file: str, line: int) -> bool:
    """Whether this line asks for `jax.shard_map`, and the old one is taken if there is none."""
    tree, around = statements_around(file, line)
    tried = [node for node in around if isinstance(node, ast.Try)]
    handlers = [part for node in tried for part in node.handlers if line < part.lineno]
    is_caught = any("shard_map" in ast.unparse(handler) for handler in handlers)
    is_queried = any(_is_query(node, line) for node in ast.walk(tree))
    return (is_caught or is_queried) and bool(_OLD_PATH.search(ast.unparse(tree)))


def _is_query(node: ast.AST, line: int) -> bool:
    match node:
        case ast.Call(ast.Name("hasattr"), [_, ast.Constant("shard_map")]) | ast.Call(
            ast.Name("getattr"), [_, ast.Constant("shard_map"), _]
        ):
            return node.lineno <= line <= (node.end_lineno or 0)
    return False


def call_primitives(patcher: Patcher) -> None:
    def bind(today: Callable, *args: Any, **params: Any) -> Any:
        if not (args and isinstance(args[0], linear_util.WrappedFun)):
            return today(*args, **params)
        patcher.record()
        return args[0].call_wrapped(*args[1:])

    patcher.replace(bind, (primitives.call_p, "bind"))
