"""What NumPy 1 accepted, and NumPy 2 refuses."""

import dis
import functools
import linecache
import re
import sys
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


def unsigned_scalars(patcher: Patcher) -> None:
    """A class of NumPy's cannot be patched, so a line that only calls it gets a function."""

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
        return functools.partial(convert, kinds[name]) if is_called else kinds[name]

    kinds = {name: getattr(np, name) for _, _, name in (t.partition(".") for t in patcher.targets)}
    names = names_of(patcher)
    patcher.set(names, "accounting", look_up)
    for name, kind in kinds.items():
        patcher.set_item(names.hidden, name, kind)
        patcher.delete(np, name)


@functools.cache
def _is_only_called(name: str, code: CodeType, offset: int, line: int) -> bool:
    """Compiled code has no frame of its own, and must not be taken for the line that called it."""
    uses = re.findall(rf"(?<!jnp)\.{name}\b(\(?)", linecache.getline(code.co_filename, line))
    asking = (one for one in dis.get_instructions(code) if one.offset == offset)
    return set(uses) == {"("} and any(one.argval == name for one in asking)
