"""Removed names and modules, which a module's `__getattr__` and an import hook serve.

Nothing is looked up before it is asked for, and JAX's own code never sees a restored name.
"""

import contextlib
import functools
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from ..._catalog import Removal
from ..._settings import settings
from .. import unknown_names, usage
from ..lookup import replacement
from ..patcher import Edits, Patcher
from ..refusal import is_importing, refuse

#: Among a module's patches, the key of the one for that module itself.
_WHOLE_MODULE = ""


def serve(patcher: Patcher) -> None:
    entry, module = patcher.entry, patcher.module
    if entry.path == module.__name__:
        patcher.set_item(patcher.shared.once(_ModuleNames, module).patchers, _WHOLE_MODULE, patcher)
        return
    if entry.kind == "module":
        patcher.set_item(patcher.shared.once(_Modules).patchers, entry.path, patcher)
    if entry.owner:
        names = patcher.shared.once(_ModuleNames, module)
        patcher.set_item(names.patchers, entry.name, patcher)
        if entry.replaces and entry.name in vars(module):
            patcher.set_item(names.hidden, entry.name, vars(module)[entry.name])
            patcher.delete(module, entry.name)
    # `jax.config` was both a module and an object. An import must not replace the object.
    if entry.path == "jax.config":
        config = importlib.util.module_from_spec(ModuleSpec(entry.path, None))
        patcher.set_item(sys.modules, entry.path, config)
    elif entry.owner == "jax.config":
        member = property(lambda _: getattr(module, entry.name))
        patcher.set(type(sys.modules["jax"].config), entry.name, member)


def withhold(patcher: Patcher, name: str, is_withheld_from: Callable[[FrameType], bool]) -> None:
    """Let some callers find this name of today's missing, as it was in their day."""
    names = patcher.shared.once(_ModuleNames, patcher.module)
    patcher.set_item(names.withheld, name, is_withheld_from)
    patcher.set_item(names.hidden, name, vars(patcher.module)[name])
    patcher.delete(patcher.module, name)


def names_of(patcher: Patcher) -> "_ModuleNames":
    return patcher.shared.once(_ModuleNames, patcher.module)


class _ModuleNames:
    """The `__getattr__` of one module."""

    def __init__(self, edits: Edits, module: ModuleType) -> None:
        self.patchers: dict[str, Patcher] = {}
        #: What the module has today under a name that had another meaning.
        self.hidden: dict[str, Any] = {}
        self.withheld: dict[str, Callable[[FrameType], bool]] = {}
        #: If set, it has the last word on each name. It also gets the function that would have.
        self.accounting: Callable[[str, Callable], Any] | None = None
        self._module, self._previous = module, vars(module).get("__getattr__")
        edits.set(module, "__getattr__", self._get)

    def _get(self, name: str) -> Any:
        if not usage.is_among(sys._getframe(1), "outside JAX"):
            return self._as_installed(name)
        try:
            return self.accounting(name, self._find) if self.accounting else self._find(name)
        except AttributeError as error:
            error.args = (str(error).removesuffix("."),)  # Python may add ". Did you mean ...?"
            raise

    def _find(self, name: str) -> Any:
        if name and name in self.patchers:
            return self._restored(self.patchers[name])
        if name in self.withheld and self.withheld[name](usage.caller()):
            raise AttributeError(f"{self._module.__name__}.{name} is newer than `--as`")
        whole = self.patchers.get(_WHOLE_MODULE)
        has_moved = whole and whole.entry.restored
        try:
            return self._as_installed(name)
        except AttributeError as error:
            is_special = name.startswith("__") and not (name == "__all__" and has_moved)
            if is_special or self._is_turned_off(name):
                raise
            message = str(error)
        if whole and has_moved:
            with contextlib.suppress(LookupError, AttributeError):
                return self._from_successor(whole, name)
        if unknown_names.is_of_jax(self._module.__name__) and (has_moved or not whole):
            message = f"{message.rstrip('.')}. {unknown_names.explanation(usage.caller())}"
        raise AttributeError(message)

    def _is_turned_off(self, name: str) -> bool:
        return f"{self._module.__name__}.{name}" in settings.without

    def _as_installed(self, name: str) -> Any:
        if name in self.hidden:
            return self.hidden[name]
        if self._previous:
            return self._previous(name)
        raise AttributeError(f"module {self._module.__name__!r} has no attribute {name!r}")

    def _restored(self, patcher: Patcher) -> Any:
        entry = patcher.entry
        is_living_module = entry.kind == "module" and not entry.removed
        if not (is_living_module and is_importing(usage.caller())):  # which needs no patch
            patcher.record()
        if entry.same_as:  # not from the cache, as `uninstall` empties a restored module
            return importlib.import_module(entry.same_as)
        if entry.library == "jax" and not entry.replaces:
            from ..._jax import deprecated_names

            if entry.name in (still_served := deprecated_names(self._module)):
                return still_served[entry.name]
        if entry.kind == "module" and (entry.restored or self._holds_module(entry.path)):
            return importlib.import_module(entry.path)
        with contextlib.suppress(LookupError):
            return replacement(entry)
        return refuse(entry, usage.caller())

    def _holds_module(self, name: str) -> bool:
        return importlib.machinery.PathFinder.find_spec(name, self._module.__path__) is not None

    def _from_successor(self, whole: Patcher, name: str) -> Any:
        """A name that has no entry of its own, in a module that has moved as a whole."""
        successor = replacement(whole.entry)
        if name == "__all__":
            own = [key for key, patcher in self.patchers.items() if key and patcher.entry.restored]
            public = [each for each in {*own, *dir(successor)} if not each.startswith("_")]
            return [each for each in public if not self._is_turned_off(each)]
        if whole.entry.internal:
            from ..._jax import survivors

            value = survivors.member_of(successor, name)
        else:
            value = getattr(successor, name)
        whole.record()
        return value


class _Modules(MetaPathFinder, Loader):
    """Supplies an empty module for a removed one, when no other finder has found it."""

    def __init__(self, edits: Edits) -> None:
        self.patchers: dict[str, Patcher] = {}
        sys.meta_path.append(self)
        edits.on_undo(sys.meta_path.remove, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_wanted = name in self.patchers and self.patchers[name].applies_to(sys._getframe(1))
        return ModuleSpec(name, self, is_package=True) if is_wanted else None

    def exec_module(self, module: ModuleType) -> None:
        patcher = self.patchers[module.__name__]
        patcher.record()
        if not patcher.entry.restored:
            refuse(patcher.entry, usage.caller(), importing=True)
            vars(module)["__getattr__"] = functools.partial(_refuse_member, patcher.entry)
        patcher.on_undo(_forget, module)


def _refuse_member(entry: Removal, name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(entry.refusal)
    return refuse(entry, usage.caller())


def _forget(module: ModuleType) -> None:
    sys.modules.pop(module.__name__, None)
    parent, _, name = module.__name__.rpartition(".")
    if parent in sys.modules and vars(sys.modules[parent]).get(name) is module:
        delattr(sys.modules[parent], name)
