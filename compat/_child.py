"""Patches a Python that descends from `jax-compat run`. jax_compat.pth calls `start` in one.

At that point `sys.path` may still lack JAX and our other dependencies, so this only waits for
imports. Editable installs hold a copy of that file, so this module has to keep its name.
"""

import importlib.util
import os
import runpy
import sys
from importlib.machinery import ModuleSpec

_OLDEST_JAX = (0, 4, 38)
#: Python imports the first when `sys.path` is complete, so the patches of Python and NumPy come
#: before the program. The program may change `sys.path`, so its own imports have the last word.
_OCCASIONS = ("sitecustomize", "compat", "jax")


class _Decider:
    def __init__(self, version: str) -> None:
        self._version = version
        self._is_patched = self._is_busy = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _OCCASIONS or name in sys.modules or self._is_busy:
            return None
        self._is_busy = True
        try:
            self._decide()
            return importlib.util.find_spec(name)  # anew, as the finders may have changed
        finally:
            self._is_busy = False

    def _decide(self) -> None:
        if _finds_todays_jax() == self._is_patched:
            return
        from ._runtime import installation, runner

        if self._is_patched:
            installation.uninstall()
        else:
            runner.prepare_child(self._version)
            sys.meta_path.remove(self)
            sys.meta_path.insert(0, self)
        self._is_patched = not self._is_patched


def _finds_todays_jax() -> bool:
    """A child may be another Python, with a real old JAX or with none."""
    spec = importlib.util.find_spec("jax")
    file = os.path.join(os.path.dirname(spec.origin), "version.py") if spec and spec.origin else ""
    return os.path.isfile(file) and runpy.run_path(file).get("__version_info__", ()) >= _OLDEST_JAX


def start(path_is_complete: bool = False) -> None:
    version = os.environ.get("JAX_COMPAT_AS")
    if version and not any(isinstance(finder, _Decider) for finder in sys.meta_path):
        sys.meta_path.insert(0, decider := _Decider(version))
        if path_is_complete:
            decider.find_spec("jax", None)
