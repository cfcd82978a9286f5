"""Lets living functions take their old keywords and forms of argument again.

Any other call goes to JAX's function untouched.
"""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType
from typing import Any

from packaging.version import Version

from .._moves import Move
from . import usage
from .lookup import by_owner, last_name, moves_of, replacement
from .patches import Patches

_REPLACED = {move.old for move in moves_of("name") if move.replaces}
_CALLS = by_owner(
    move for move in moves_of("keyword", "argument") if move.revived and move.path not in _REPLACED
)
OWNERS = frozenset(_CALLS)


def _has_braces(args: tuple, kwargs: dict) -> bool:
    return bool(args) and isinstance(args[0], str) and "{" in args[0]


def _has_named_shape(args: tuple, kwargs: dict) -> bool:
    # By name, so that an ordinary call loads nothing of ours.
    return any(type(value).__name__ == "NamedShape" for value in (*args, *kwargs.values()))


_FORMS: dict[str, Callable[[tuple, dict], bool]] = {
    "braces": _has_braces,
    "NamedShape": _has_named_shape,
    "options by position": lambda args, kwargs: len(args) > 1,
    "None against a leaf": lambda args, kwargs: len(args) > 2,
}


def revive_calls(module: ModuleType, patches: Patches) -> None:
    lost = defaultdict(list)
    for move in _CALLS.get(module.__name__, ()):
        if Version(sys.modules[move.library].__version__) >= Version(move.removed or "0"):
            lost[last_name(move)].append(move)
    for name, moves in lost.items():
        wrapper = _accepting(moves, getattr(module, name))
        wrapper.__module__ = module.__name__  # where pickle must find it
        patches.set(module, name, wrapper)


def _accepting(moves: list[Move], function: Callable) -> Callable:
    tests = [(move, _test_for(move)) for move in moves]

    @functools.wraps(function, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for move, is_used in tests:
            if is_used(args, kwargs) and not usage.is_modern(usage.caller()):
                usage.record(move.old)
                if move.stand_in:
                    return replacement(move)(*args, **kwargs)
                value = kwargs.pop(move.parameter)
                if move.native:
                    kwargs[move.native] = value
        return function(*args, **kwargs)

    return wrapper


def _test_for(move: Move) -> Callable[[tuple, dict], bool]:
    if move.kind == "argument":
        return _FORMS[move.parameter]
    keyword = move.parameter
    return lambda args, kwargs: keyword in kwargs
