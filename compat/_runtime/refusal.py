"""What happens when code asks for a name that cannot come back."""

import ast
import dis
import linecache
import warnings
from types import FrameType
from typing import Any, NoReturn

from .._catalog import Removal

_IMPORT_OPCODES = {dis.opmap["IMPORT_NAME"], dis.opmap["IMPORT_FROM"]}


def refuse(entry: Removal, frame: FrameType, *, importing: bool = False) -> "Unusable":
    """Raise the error that the asking statement expects, or put it off until the name is used.

    Old files import and alias much that they never use, so those statements only warn, as do
    annotations and base classes. Inside `try` or `with` they may be probing for the name, and get
    their error at once.
    """
    if not _only_binds_a_name(frame, entry.name):
        if importing or is_importing(frame):
            error = ModuleNotFoundError if entry.kind == "module" else ImportError
            raise error(entry.refusal)
        raise AttributeError(entry.refusal)
    warnings.warn_explicit(
        f"{entry.refusal} Any use of it will fail.",
        UserWarning,
        frame.f_code.co_filename,
        frame.f_lineno,
        registry=frame.f_globals.setdefault("__warningregistry__", {}),
    )
    return Unusable(entry.refusal)


def is_importing(frame: FrameType) -> bool:
    return frame.f_code.co_code[frame.f_lasti] in _IMPORT_OPCODES


def statements_around(file: str, line: int) -> tuple[ast.Module, list[ast.stmt]]:
    """A file's syntax tree, and its statements that hold this line, the outermost first."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # a notebook cell, or a file edited since it was loaded
        tree = ast.parse("")
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return tree, [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]


def _only_binds_a_name(frame: FrameType, name: str) -> bool:
    tree, around = statements_around(frame.f_code.co_filename, frame.f_lineno)
    if not around or any(isinstance(node, ast.Try | ast.With) for node in around):
        return False
    statement = around[-1]
    if isinstance(statement, ast.Assign):
        return statement in tree.body and isinstance(statement.value, ast.Attribute)
    mentions = (node for part in _declarations(statement) for node in ast.walk(part))
    is_declared = any(getattr(node, "attr", None) == name for node in mentions)
    return is_declared or isinstance(statement, ast.Import | ast.ImportFrom)


def _declarations(statement: ast.stmt) -> list[ast.expr]:
    match statement:
        case ast.ClassDef(bases=bases):
            return bases
        case ast.AnnAssign(annotation=annotation):
            return [annotation]
        case ast.FunctionDef(args=args, returns=returns):
            annotations = (getattr(node, "annotation", None) for node in ast.walk(args))
            return [one for one in (*annotations, returns) if one]
    return []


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
    __instancecheck__ = __subclasscheck__ = _fail

    def __mro_entries__(self, bases: tuple) -> tuple[type]:
        return (type("Unusable", (), {"__new__": self._fail}),)

    def __or__(self, other: object) -> "Unusable":
        return self

    __ror__ = __or__
