"""What `import compat` means under the runner: the program's own module, or else this package."""

import importlib
import os
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from .._usage import PACKAGE
from .importer import Path, find_after

_PUBLIC_NAME = "compat"


def release_public_name() -> None:
    """Forget the copy that parsed the command line, so that the next import decides afresh."""
    for name in [name for name in sys.modules if name.partition(".")[0] == _PUBLIC_NAME]:
        if _is_this_package(sys.modules[name].__spec__):
            del sys.modules[name]
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())


def _is_this_package(spec: ModuleSpec | None) -> bool:
    folder = os.path.realpath(sys.modules[PACKAGE].__path__[0]) + os.sep
    return bool(spec and spec.origin and os.path.realpath(spec.origin).startswith(folder))


class _Alias(MetaPathFinder, Loader):
    """A second copy of the package would have a second mesh and second settings."""

    def find_spec(self, name: str, path: Path, target: object = None) -> ModuleSpec | None:
        # `python -m compat` needs the real file, to run it.
        if name.partition(".")[0] != _PUBLIC_NAME or name == f"{_PUBLIC_NAME}.__main__":
            return None
        found = find_after(self, name, path)
        if _is_this_package(found) or (name == _PUBLIC_NAME and found is None):
            return ModuleSpec(name, self, is_package=name == _PUBLIC_NAME)
        return found

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = importlib.import_module(PACKAGE + name.removeprefix(_PUBLIC_NAME))
