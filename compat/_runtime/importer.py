"""The import hook that announces modules once they have loaded."""

import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import usage

Path = Sequence[str] | None


def find_after(finder: MetaPathFinder, name: str, path: Path) -> ModuleSpec | None:
    """What the finders that follow this one make of the name."""
    later = sys.meta_path[sys.meta_path.index(finder) + 1 :]
    return next(filter(None, (other.find_spec(name, path) for other in later)), None)


class Watcher(MetaPathFinder):
    """Calls back with the wanted modules, by their names, as soon as they are safe to patch."""

    def __init__(self, wanted: set[str], on_load: Callable[[dict[str, ModuleType]], None]) -> None:
        self._wanted, self._on_load = wanted, on_load
        self.announced: dict[str, ModuleType] = {}
        self.loading: list[str] = []

    def find_spec(self, name: str, path: Path, target: object = None) -> ModuleSpec | None:
        # Our own modules are followed too: one that is importing JAX is only half defined, and
        # patching may need it.
        if not (name in self._wanted or _is_ours(name)):
            return None
        spec = find_after(self, name, path)
        if spec and spec.loader:
            spec.loader = _WatchedLoader(spec.loader, self)
        return spec

    def announce_loaded(self) -> None:
        if any(map(_is_ours, self.loading)):
            return
        while news := {name: sys.modules[name] for name in self._wanted if self._is_new(name)}:
            self.announced.update(news)
            self._on_load(news)

    def _is_new(self, name: str) -> bool:
        module = sys.modules.get(name)
        is_busy = name in self.loading or name.partition(".")[0] in self.loading
        return module is not None and module is not self.announced.get(name) and not is_busy


def _is_ours(name: str) -> bool:
    return name.startswith(usage.PACKAGE + ".")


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
