"""Lets the pickles that other releases of JAX wrote load. Imports no JAX until JAX is there.

The names in them that were public, or that belong to other libraries, are rows of the table.
"""

import functools
import pickle
import sys
from collections.abc import Callable
from typing import Any

from .patches import Patches


class Pickles:
    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._repair_dtypes: Callable[[], None] = lambda: None

    def watch_loading(self) -> None:
        """A pickle of NumPy arrays can damage bfloat16 without calling anything of JAX's."""
        for name in ("load", "loads"):
            self._patches.set(pickle, name, self._repairing(getattr(pickle, name)))
        members = {"load": self._repairing(pickle.Unpickler.load), "__module__": "pickle"}
        self._patches.set(pickle, "Unpickler", type("Unpickler", (pickle.Unpickler,), members))

    def _repairing(self, load: Callable) -> Callable:
        @functools.wraps(load)
        def load_and_repair(*args: Any, **kwargs: Any) -> Any:
            try:
                return load(*args, **kwargs)
            finally:
                self._repair_dtypes()

        load_and_repair.__module__ = "pickle"  # or it could not be pickled itself
        return load_and_repair

    def patch_jax(self) -> None:
        from .._seam import pickles, skipped_if_missing

        self._repair_dtypes = pickles.repair_dtypes
        with skipped_if_missing():
            for owner, name, value in pickles.attributes_to_set():
                self._patches.set(owner, name, value)
            for module in pickles.modules_to_add():
                sys.modules[module.__name__] = module
                self._patches.callback(sys.modules.pop, module.__name__, None)
