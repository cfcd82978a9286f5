"""Finds the object that an old release offered, where JAX keeps it now."""

import contextlib
import importlib
import inspect
from collections.abc import Iterator
from typing import Any

from jax.extend.core import Primitive

#: Private modules into which helpers have been gathered from all over JAX.
_GATHERED_IN = """
    core util ad_util api_util tree_util abstract_arrays dispatch effects op_shardings callback
    source_info_util custom_derivatives xla_bridge compiler sharding_impls lax.lax lax.utils
    lax.parallel interpreters.mlir
"""
_SPLIT_OFF = {"jaxlib._jax": ("jaxlib._hlo", "jaxlib.weakref_lru_cache")}


def namesakes(module: str, name: str, kind: str, origin: str) -> Iterator[Any]:
    """The objects of that name and kind in the places to which it can have gone."""
    own = module.removeprefix("jax.").removeprefix("extend.")
    # Names of classes, such as `Token`, are too general to be looked for everywhere.
    elsewhere = ["core"] if kind == "class" else _GATHERED_IN.split()
    for place in dict.fromkeys(filter(None, [origin, own, *elsewhere])):
        try:
            names = vars(importlib.import_module(f"jax._src.{place}"))
        except ImportError:
            continue
        if name in names and is_of_kind(names[name], kind):
            yield names[name]


def private_module(path: str) -> Any:
    """The module that was once at this public path. Raises ImportError if it is gone."""
    return importlib.import_module(path.replace("jax.", "jax._src.", 1))


def member_of(successor: Any, name: str) -> Any:
    """Like `getattr`, but it also looks in the modules that were split off from this one."""
    for part in _SPLIT_OFF.get(getattr(successor, "__name__", ""), ()):
        if not hasattr(successor, name):
            with contextlib.suppress(ImportError, AttributeError):
                return getattr(importlib.import_module(part), name)
    return getattr(successor, name)


def is_of_kind(value: Any, kind: str) -> bool:
    match kind:
        case "module":
            return inspect.ismodule(value)
        case "primitive":
            return isinstance(value, Primitive)
        case "class" | "function":  # several have turned from one into the other
            return callable(value)
        case "table":
            return isinstance(value, set) or hasattr(value, "__setitem__")
    return not inspect.ismodule(value)
