"""What `import compat` means under the runner: the program's own module, or else this package."""

import functools
import importlib
import os
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from .importer import Path, find_after
from .usage import PACKAGE

#: The second is for a program that has its own `compat`, and for the pickles that 0.2.0 wrote.
_PUBLIC_NAMES = ("compat", "jax_compat")


def release_public_names() -> None:
    """Forget the copy that `python -m compat` loaded, so that the next import decides afresh."""
    for name in [name for name in sys.modules if name.partition(".")[0] in _PUBLIC_NAMES]:
        if _is_this_package(sys.modules[name].__spec__):
            del sys.modules[name]
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())


def _our_folder() -> str:
    return os.path.realpath(sys.modules[PACKAGE].__path__[0])


def _is_this_package(spec: ModuleSpec | None) -> bool:
    origin = spec and spec.origin
    return bool(origin and os.path.realpath(origin).startswith(_our_folder() + os.sep))


class _Alias(MetaPathFinder, Loader):
    """A second copy of the package would have a second mesh and second settings."""

    def find_spec(self, name: str, path: Path, target: object = None) -> ModuleSpec | None:
        top, _, within = name.partition(".")
        # `python -m compat` needs the real file, to run it.
        if top not in _PUBLIC_NAMES or within == "__main__":
            return None
        found = find_after(self, name, path)
        if within:
            return ModuleSpec(name, self) if _is_this_package(found) else found
        if found and found.origin and not _is_this_package(found):
            return found
        # Python prefers our package even to a folder without `__init__.py` that comes first.
        folders = [os.path.abspath(os.path.join(entry, name)) for entry in map(str, sys.path)]
        bare = [f for f in folders if os.path.isdir(f) and not os.path.exists(f"{f}/__init__.py")]
        if not bare:
            return ModuleSpec(name, self, is_package=True)
        spec = ModuleSpec(name, _SharedNamespace())
        spec.submodule_search_locations = [*bare, *sys.modules[PACKAGE].__path__]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        _, dot, within = module.__name__.partition(".")
        sys.modules[module.__name__] = importlib.import_module(PACKAGE + dot + within)


class _SharedNamespace(Loader):
    """For a folder without `__init__.py`. It may be no package at all, so it hides none of ours."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__file__=None, __getattr__=functools.partial(_ours, module))


def _ours(namespace: ModuleType, name: str) -> Any:
    theirs = [path for path in namespace.__path__ if path not in sys.modules[PACKAGE].__path__]
    if PathFinder.find_spec(name, theirs):
        raise AttributeError(f"module {namespace.__name__!r} has no attribute {name!r}")
    return getattr(sys.modules[PACKAGE], name)
