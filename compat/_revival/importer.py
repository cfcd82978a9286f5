"""The import hooks: one announces modules once they have loaded, one supplies removed modules."""

import functools
import importlib.util
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from .. import _usage
from .._moves import Move
from .names import MODULES
from .patches import Patches
from .refusal import refuse

Path = Sequence[str] | None


def find_after(finder: MetaPathFinder, name: str, path: Path) -> ModuleSpec | None:
    """What the finders that follow this one make of the name."""
    later = sys.meta_path[sys.meta_path.index(finder) + 1 :]
    return next(filter(None, (other.find_spec(name, path) for other in later)), None)


class Watcher(MetaPathFinder):
    """Calls back with each wanted module, as soon as it is safe to patch."""

    def __init__(self, wanted: Iterable[str], on_load: Callable[[ModuleType], None]) -> None:
        self._waiting = set(wanted)
        self._on_load = on_load
        self.loading: list[str] = []

    def find_spec(self, name: str, path: Path, target: object = None) -> ModuleSpec | None:
        # Our own modules are followed too: one that is importing JAX is only half defined, and
        # patching may need it.
        if not self._waiting or not (name in self._waiting or _is_ours(name)):
            return None
        spec = find_after(self, name, path)
        if spec and spec.loader:
            spec.loader = _WatchedLoader(spec.loader, self)
        return spec

    def announce_loaded(self) -> None:
        if any(map(_is_ours, self.loading)):
            return
        for name in sorted(self._waiting):
            busy = name in self.loading or name.partition(".")[0] in self.loading
            if name in self._waiting and sys.modules.get(name) is not None and not busy:
                self._waiting.discard(name)
                self._on_load(sys.modules[name])


def _is_ours(name: str) -> bool:
    return name.startswith(_usage.PACKAGE + ".")


class _WatchedLoader(Loader):
    def __init__(self, loader: Loader, watcher: Watcher) -> None:
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._watcher.loading.append(name)
        try:
            self._loader.exec_module(module)
        finally:
            self._watcher.loading.remove(name)
        self._watcher.announce_loaded()


class RemovedModules(MetaPathFinder, Loader):
    """Supplies an empty module for each removed one; `names` then serves what was in it."""

    def __init__(self, patches: Patches) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Path, target: object = None) -> ModuleSpec | None:
        if name not in MODULES or _usage.is_modern(_usage.caller()) or find_after(self, name, path):
            return None
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        move = MODULES[module.__name__]
        if move.revived:
            _usage.record(move.old)
        else:
            refuse(move, _usage.caller(), importing=True)
            vars(module)["__getattr__"] = functools.partial(_refuse_member, move)
        self._patches.callback(_forget, module)

    def add_behind_attribute(self, name: str) -> None:
        """Make a module importable without the import replacing its parent's attribute."""
        sys.modules[name] = importlib.util.module_from_spec(ModuleSpec(name, self))
        self._patches.callback(_forget, sys.modules[name])


def _refuse_member(move: Move, name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(move.refusal)
    return refuse(move, _usage.caller())


def _forget(module: ModuleType) -> None:
    sys.modules.pop(module.__name__, None)
    parent, _, name = module.__name__.rpartition(".")
    if parent in sys.modules and vars(sys.modules[parent]).get(name) is module:
        delattr(sys.modules[parent], name)
