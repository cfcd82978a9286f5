"""Gets the Pythons that a program starts watched too. A fork inherits the watching by itself."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from typing import Any

from .observer import Observer

#: A child may be any Python, with no NumPy, so this waits until it imports JAX.
_SITECUSTOMIZE = """\
import os, sys


class Waiter:
    def find_spec(self, name, path=None, target=None):
        if name in ("jax", "compat"):
            import importlib.util

            sys.meta_path.remove(self)
            spec = importlib.util.spec_from_file_location("_jax_compat_watcher", {file!a})
            sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            module.watch_child({options!a})
            return importlib.util.find_spec(name)


def start():
    import importlib

    # This file hides any sitecustomize of that Python's own.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    this = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this
    if sys.version_info >= (3, 7):
        sys.meta_path.insert(0, Waiter())


start()
"""


def watch_children(observer: Observer, file: str, options: dict[str, Any]) -> None:
    """Each child loads the file, and calls its `watch_child` with the options and `root`."""
    folder = observer.temporary_folder = tempfile.mkdtemp(dir=os.environ.get("JAX_COMPAT_SCRATCH"))
    atexit.register(lambda: os.getpid() == observer.root and shutil.rmtree(folder, True))
    with open(os.path.join(folder, "sitecustomize.py"), "w", encoding="ascii") as script:
        script.write(_SITECUSTOMIZE.format(file=file, options={**options, "root": observer.root}))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")]))
