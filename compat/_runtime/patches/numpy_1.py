"""What NumPy 1 accepted, and NumPy 2 refuses."""

import ast
import dis
import functools
import linecache
import re
import sys
import warnings
from collections.abc import Callable
from types import CodeType
from typing import Any

import numpy as np

from .. import usage
from ..patcher import UNCHANGED, Patcher, rescuing
from .removed_names import names_of


def _wrapped_around(value: Any, dtype: Any) -> Any:
    """None unless it is Python integers of up to 64 bits, for an integer type."""
    if dtype is None or not np.issubdtype(dtype, np.integer):
        return None
    exact = np.array(value, object)
    if not all(type(one) is int and -(2**63) <= one < 2**64 for one in exact.flat):
        return None
    return np.array(exact % 2**64, np.uint64).astype(dtype)


@rescuing
def array(today: Callable, object: Any, dtype: Any = None, **options: Any) -> Any:
    is_overflow = isinstance(sys.exc_info()[1], OverflowError)
    if is_overflow and (wrapped := _wrapped_around(object, dtype)) is not None:
        return today(wrapped, dtype, **{**options, "copy": None})
    if options.get("copy") is False and today.__name__ == "array":  # it meant "only if needed"
        return today(object, dtype, **{**options, "copy": None})
    return UNCHANGED


@rescuing
def full(
    today: Callable, model: Any, fill_value: Any, dtype: Any = None, *args: Any, **kwargs: Any
) -> Any:
    is_like = today.__name__ == "full_like" and dtype is None
    wrapped = _wrapped_around(fill_value, np.asarray(model).dtype if is_like else dtype)
    return UNCHANGED if wrapped is None else today(model, wrapped, dtype, *args, **kwargs)


def integer_scalars(patcher: Patcher) -> None:
    """A class of NumPy's cannot be patched, so code that only calls it gets a function."""

    def convert(kind: type, *args: Any) -> Any:
        try:
            return kind(*args)
        except OverflowError:
            if (wrapped := _wrapped_around(args[0], kind)) is None:
                raise
        patcher.record()
        return wrapped[()]

    def look_up(name: str, find: Callable[[str], Any]) -> Any:
        if name not in kinds:
            return find(name)
        frame = usage.caller()
        is_called = _is_only_called(name, frame.f_code, frame.f_lasti, frame.f_lineno)
        return (converters if is_called else kinds)[name]

    kinds = {name: getattr(np, name) for _, _, name in (t.partition(".") for t in patcher.targets)}
    converters = {name: functools.partial(convert, kind) for name, kind in kinds.items()}
    names = names_of(patcher)
    patcher.set(names, "accounting", look_up)
    for name, kind in kinds.items():
        patcher.set_item(names.hidden, name, kind)
        patcher.delete(np, name)
        vars(converters[name])["dtype"] = np.dtype(kind)  # for a module that imports an alias


@functools.cache
def _is_only_called(name: str, code: CodeType, offset: int, line: int) -> bool:
    """Compiled code has no frame of its own, and must not be taken for the line that called it."""
    text = linecache.getline(code.co_filename, line)
    is_called_here = set(re.findall(rf"(?<!jnp)\.{name}\b(\(?)", text)) == {"("}
    may_bind = re.search(rf"^\s*from |=\s*\w+\.{name}\s*(#|$)", text)
    if not (is_called_here or may_bind):
        return False
    steps = (one for one in dis.get_instructions(code) if one.offset >= offset)
    asking, following = next(steps, None), next(steps, None)
    if not (asking and following and asking.argval == name):
        return False
    is_in_class = "__qualname__" in code.co_names
    is_alias = following.opname in ("STORE_FAST", "STORE_NAME") and not is_in_class
    return is_called_here or (is_alias and _alias_is_only_called(following.argval, code))


def _alias_is_only_called(alias: str, code: CodeType) -> bool:
    """Anywhere in the file that holds this code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # compiling the file has given them already
            nodes = list(ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))))
    except SyntaxError:  # as in a notebook's cell
        return False
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    named = (node for node in nodes if isinstance(node, ast.Name) and node.id == alias)
    uses = {node for node in named if isinstance(node.ctx, ast.Load)}
    return bool(uses) and uses <= called
