"""From an entry of the catalog to the object that takes the old name's place."""

import functools
import importlib
from typing import Any

from .._catalog import Removal
from .usage import PACKAGE


@functools.cache
def replacement(entry: Removal) -> Any:
    """What the entry offers for its old name. Raises LookupError if it offers nothing here."""
    if entry.native:
        return resolve(entry.native)
    if entry.stand_in:
        return resolve(PACKAGE + entry.stand_in.removeprefix("compat"))
    if entry.internal:
        from .._jax import private_object

        return private_object(entry.old)
    raise LookupError(entry.old)


def resolve(path: str) -> Any:
    """The object at a dotted path. An attribute wins over a submodule, as `jax.config` must."""
    owner, _, name = path.rpartition(".")
    if owner:
        parent = resolve(owner)
        if hasattr(parent, name):
            return getattr(parent, name)
    return importlib.import_module(path)
