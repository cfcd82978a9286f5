"""Pickles that other releases of JAX wrote. Imports no JAX until JAX is there.

The names in them that were public, or that belong to other libraries, are in the catalog.
"""

import builtins
import importlib
import io
import pickle
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ..patcher import Patcher

#: Holds the function that repairs, once JAX is imported.
_repairs: dict[str, Callable[[Iterable[Any]], bool]] = {}


def accept_other_releases(patcher: Patcher) -> None:
    from ..._jax import pickles

    for target, old_form in pickles.functions_to_replace():
        patcher.replace(old_form, target)
    for owner, name, value in pickles.attributes_to_set():
        patcher.set(owner, name, value)
    for module in pickles.modules_to_add():
        patcher.set_item(sys.modules, module.__name__, module)


def define_bfloat16(patcher: Patcher) -> None:
    patcher.set(builtins, "bfloat16", patcher.module.dtypes.bfloat16)


def repair_dtypes(patcher: Patcher) -> None:
    """A pickle of NumPy arrays can damage bfloat16 without calling anything of JAX's."""

    def repair(unpickled: Iterable[Any]) -> None:
        if _repairs and _repairs["dtypes"](unpickled):
            patcher.record()

    def load_all(today: Callable, unpickler: Any) -> Any:
        try:
            return today(unpickler)
        finally:
            if _repairs:  # a process without JAX need not copy the memo
                repair(unpickler.memo.copy().values())

    def load(today: Callable, /, file: Any, **options: Any) -> Any:
        return load_all(plain.load, plain(file, **options))

    def loads(today: Callable, data: Any, /, **options: Any) -> Any:
        return load(today, io.BytesIO(data), **options)

    def scalar(today: Callable, *args: Any) -> Any:
        repair(args)  # with 0.2.12's flags, it would make a Python float
        return today(*args)

    if patcher.module is pickle:
        plain = pickle.Unpickler
        unpickler = type("Unpickler", (plain,), {"__module__": "pickle"})
        patcher.set(pickle, "Unpickler", unpickler)
        patcher.replace(load_all, (unpickler, "load"))
        patcher.replace(load, "pickle.load")
        patcher.replace(loads, "pickle.loads")
        return
    from ..._jax import pickles

    patcher.set_item(_repairs, "dtypes", pickles.repair_dtypes)
    public = importlib.import_module("numpy.core.multiarray")
    patcher.replace(scalar, (public, "scalar"))
    # NumPy 1 writes the function of this module under the name of the other.
    patcher.set(importlib.import_module("numpy.core._multiarray_umath"), "scalar", public.scalar)
