"""Lets living functions take their old keywords and forms of argument again.

Any other call goes to the library's function untouched.
"""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType
from typing import Any

from packaging.version import Version

from .. import _usage
from .._moves import Move, moves_of
from .._settings import settings
from .forms import adapter_for
from .lookup import by_owner, replacement
from .patches import Patches

_REPLACED = {move.old for move in moves_of("name") if move.replaces}
_CALLS = by_owner(move for move in moves_of("keyword", "argument") if move.path not in _REPLACED)
OWNERS = frozenset(_CALLS)


def revive_calls(module: ModuleType, patches: Patches) -> None:
    lost = defaultdict(list)
    for move in _CALLS.get(module.__name__, ()):
        installed = Version(sys.modules[move.library].__version__)
        if move.replaces or installed >= Version(move.removed or "0"):
            lost[move.name].append(move)
    for name, moves in lost.items():
        original = _as_installed(module, name)
        if isinstance(original, type):
            for method in {"__new__", "__init__"} & vars(original).keys():
                patches.set(original, method, _accepting(moves, getattr(original, method)))
        elif original:
            wrapper = _accepting(moves, original)
            wrapper.__module__, wrapper.__qualname__ = module.__name__, name  # for pickle
            patches.set(module, name, wrapper)


def _as_installed(module: ModuleType, name: str) -> Any:
    if module.__name__.startswith(("jax", "optax")) and name not in vars(module):
        from .._seam import deprecated_names

        return deprecated_names(module).get(name)
    return vars(module).get(name)


def _accepting(moves: list[Move], function: Callable) -> Callable:
    adapters = [(move, adapter_for(move)) for move in moves]

    @functools.wraps(function, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for move, adapter in adapters:
            if adapter.matches(args, kwargs) and _suits_version(move) and not _is_modern_call(move):
                if adapter.adapt_result:
                    return adapter.adapt_result(function(*args, **kwargs), move, (args, kwargs))
                _usage.record(move.old)
                if move.stand_in:
                    return replacement(move)(*args, **kwargs)
                args, kwargs = adapter.restate(args, kwargs)
        return function(*args, **kwargs)

    return wrapper


def _suits_version(move: Move) -> bool:
    return move.restored_below is None or settings.is_before(Version(move.restored_below))


def _is_modern_call(move: Move) -> bool:
    """A transform that calls a function without naming it, as `jit(partial(f, ...))` does, only
    passes on the user's arguments."""
    frame = _usage.caller()
    return _usage.is_modern(frame) and move.name in frame.f_code.co_names
