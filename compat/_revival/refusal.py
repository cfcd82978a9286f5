"""What happens when code asks for a name that cannot come back."""

import ast
import dis
import linecache
import warnings
from types import FrameType
from typing import Any, NoReturn

from .._moves import Move

_IMPORT_OPCODES = {dis.opmap["IMPORT_NAME"], dis.opmap["IMPORT_FROM"]}


def explain(move: Move) -> str:
    library = "JAX" if move.library == "jax" else move.library
    return (
        f"{move.old} was removed in {library} {move.removed}, and jax-compat cannot bring it "
        f"back: {move.advice}."
    )


def refuse(move: Move, frame: FrameType) -> "Unusable":
    """Raise the error that the asking statement expects, or put it off until the name is used.

    Old files import much that they never use, so a plain import only warns. One inside `try` or
    `with` may be probing for the name, and gets its ImportError.
    """
    if frame.f_code.co_code[frame.f_lasti] not in _IMPORT_OPCODES:
        raise AttributeError(explain(move))
    return refuse_import(move, frame)


def refuse_import(move: Move, frame: FrameType) -> "Unusable":
    if not _is_plain_import(frame):
        error = ModuleNotFoundError if move.kind == "module" else ImportError
        raise error(explain(move))
    warnings.warn_explicit(
        f"{explain(move)} Any use of it will fail.",
        UserWarning,
        frame.f_code.co_filename,
        frame.f_lineno,
        registry=frame.f_globals.setdefault("__warningregistry__", {}),
    )
    return Unusable(explain(move))


def _is_plain_import(frame: FrameType) -> bool:
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:  # a notebook cell, or a file edited since it was loaded
        return False
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt) and node.lineno <= frame.f_lineno <= (node.end_lineno or 0)
    ]
    return any(isinstance(node, ast.Import | ast.ImportFrom) for node in around) and not any(
        isinstance(node, ast.Try | ast.With) for node in around
    )


class Unusable:
    """Holds the place of an imported name, and raises the explanation on every use."""

    def __init__(self, explanation: str) -> None:
        self._explanation = explanation

    def __repr__(self) -> str:
        return f"<{self._explanation}>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(vars(self).get("_explanation", name))

    def _fail(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(self._explanation)

    __call__ = __getitem__ = __iter__ = __bool__ = _fail
    __instancecheck__ = __subclasscheck__ = __mro_entries__ = _fail
