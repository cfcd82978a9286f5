"""The private modules of release 0.2.0, which its pickles name, as views of today's modules.

They are found through an extra entry in this package's `__path__`, so no other import is affected.
"""

import functools
import importlib
import sys
from importlib.abc import Loader, PathEntryFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

#: A former module or object, and where it is now. The longest path that fits decides.
_NOW_AT = {
    "_arrays": "_engine.arrays",
    "_cli": "_commands",
    "_config": "_runtime.config",
    "_lowering": "_engine.lowering",
    "_maps": "_engine.maps",
    "_maps.port": "_engine.maps.codegen",
    "_moves": "_catalog",
    "_moves.move": "_catalog.removal",
    "_moves.move.Move": "_catalog.removal.Removal",
    "_named": "_engine.named",
    "_resources": "_engine.resources",
    "_revival": "_runtime",
    "_revival.behaviours": "_runtime.patches",
    "_revival.forms": "_runtime.patches.old_calls",
    "_revival.mends": "_runtime.patches",
    "_revival.mends.libraries": "_runtime.patches.flax",
    "_revival.mends.libraries._default_device_assignment": "_runtime.patches.flax._assignment",
    "_revival.mends.optax_states": "_runtime.patches.optax",
    "_seam": "_jax",
    "_seam.meshes.shard_map": "_jax.shard_maps.shard_map",
    "_usage": "_runtime.usage",
}


def _present_path(full_name: str) -> str | None:
    package, _, former = full_name.partition(".")  # the runner loads us under another name
    known = max((p for p in _NOW_AT if f"{former}.".startswith(f"{p}.")), key=len, default=None)
    return known and f"{package}.{_NOW_AT[known]}{former.removeprefix(known)}"


def _present_object(former_module: str, name: str) -> Any:
    if name.startswith("__"):  # tools that walk `sys.modules` must not cause imports
        raise AttributeError(name)
    module, _, name = str(_present_path(f"{former_module}.{name}")).rpartition(".")
    return getattr(importlib.import_module(module), name)


class _FormerModules(PathEntryFinder, Loader):
    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=__file__) if _present_path(name) else None

    def exec_module(self, module: ModuleType) -> None:
        find = functools.partial(_present_object, module.__name__)
        vars(module).update(__path__=[__file__], __getattr__=find)


sys.path_importer_cache[__file__] = _FormerModules()
sys.modules[__package__].__path__.append(__file__)
