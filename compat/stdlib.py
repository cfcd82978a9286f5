"""Replacements for names that Python's standard library has removed.

They are not in `compat.legacy`, which imports JAX: a package may ask for one while JAX is loading.
"""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import NamedTuple

__all__ = ["ArgSpec", "getargspec", "load_source"]


class ArgSpec(NamedTuple):
    """What `getargspec` returns."""

    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple | None


def getargspec(func: Callable) -> ArgSpec:
    """The parameters of a function that has no annotations and no keyword-only ones."""
    full = inspect.getfullargspec(func)
    if full.kwonlyargs or full.annotations:
        raise ValueError(
            f"getargspec cannot describe annotations or keyword-only parameters, which {func!r} "
            "has. Use inspect.signature."
        )
    return ArgSpec(full.args, full.varargs, full.varkw, full.defaults)


def load_source(name: str, pathname: str) -> ModuleType:
    """Run a file as the module `name`."""
    loader = SourceFileLoader(name, pathname)
    spec = importlib.util.spec_from_file_location(name, pathname, loader=loader)
    assert spec
    module = sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    exec(loader.source_to_code(loader.get_data(pathname), pathname), vars(module))
    return module
