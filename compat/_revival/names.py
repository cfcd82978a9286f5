"""Serves a module's removed names through its `__getattr__`.

Nothing is looked up before it is asked for, and JAX's own code never sees a revived name.
"""

import contextlib
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

from .. import _usage
from .._moves import Move, moves_of
from . import unknown_names
from .lookup import by_owner, replacement
from .patches import Patches
from .refusal import refuse

MODULES = {move.old: move for move in moves_of("module")}
_MEMBERS = by_owner(moves_of("module", "name"))
#: The modules that have anything to serve.
OWNERS = frozenset({*_MEMBERS, *MODULES})


def revive_names(module: ModuleType, patches: Patches) -> None:
    if module.__name__ not in OWNERS:
        return
    moves = {move.name: move for move in _MEMBERS.get(module.__name__, ())}
    moved_as_a_whole = module.__name__ in MODULES and MODULES[module.__name__].revived
    is_refused = module.__name__ in MODULES and not moved_as_a_whole
    previous = vars(module).get("__getattr__")
    hidden = {
        name: vars(module)[name]
        for name, move in moves.items()
        if move.replaces and name in vars(module)
    }

    def as_installed(name: str) -> Any:
        if name in hidden:
            return hidden[name]
        if previous:
            return previous(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    def module_getattr(name: str) -> Any:
        if _usage.is_modern(_usage.caller()):
            return as_installed(name)
        if name in moves:
            return _serve(module, moves[name])
        try:
            return as_installed(name)
        except AttributeError as error:
            if name.startswith("__") and not (name == "__all__" and moved_as_a_whole):
                raise
            message = str(error)
        if moved_as_a_whole:
            with contextlib.suppress(LookupError, AttributeError):
                return _serve_from_successor(module, name)
        if unknown_names.is_of_jax(module.__name__) and not is_refused:
            message = f"{message.rstrip('.')}. {unknown_names.explanation(_usage.caller())}"
        raise AttributeError(message)

    patches.set(module, "__getattr__", module_getattr)
    for name in hidden:
        patches.delete(module, name)


def _serve(module: ModuleType, move: Move) -> Any:
    if move.same_as:  # not from the cache, as `uninstall` empties a revived module
        _usage.record(move.old)
        return importlib.import_module(move.same_as)
    if move.library == "jax" and not move.replaces:
        from .._seam import deprecated_names

        if move.name in (still_served := deprecated_names(module)):
            _usage.record(move.old)
            return still_served[move.name]
    if move.kind == "module" and (move.revived or _can_import(move.old)):
        if move.removed:
            _usage.record(move.old)
        return importlib.import_module(move.old)
    with contextlib.suppress(LookupError):
        value = replacement(move)
        _usage.record(move.old)
        return value
    return refuse(move, _usage.caller())


def _can_import(name: str) -> bool:
    parent = sys.modules[name.rpartition(".")[0]]
    return importlib.machinery.PathFinder.find_spec(name, parent.__path__) is not None


def _serve_from_successor(module: ModuleType, name: str) -> Any:
    """A name that has no row of its own, in a module that has moved as a whole."""
    move = MODULES[module.__name__]
    successor = replacement(move)
    if name == "__all__":
        own = [row.name for row in _MEMBERS.get(move.old, ()) if row.revived]
        return [n for n in {*own, *dir(successor)} if not n.startswith("_")]
    value = getattr(successor, name)
    _usage.record(f"{move.old}.{name}")
    return value
