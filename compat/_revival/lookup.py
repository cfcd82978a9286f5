"""From a row of the table to the object that takes the old name's place."""

import functools
import importlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from .._moves import Move
from .._usage import PACKAGE


def by_owner(moves: Iterable[Move]) -> dict[str, list[Move]]:
    """The rows, grouped by the dotted path of the module or class that held the name."""
    groups = defaultdict(list)
    for move in moves:
        groups[move.owner].append(move)
    return dict(groups)


@functools.cache
def replacement(move: Move) -> Any:
    """What the row offers for its old name. Raises LookupError if it offers nothing here."""
    if move.native:
        return resolve(move.native)
    if move.stand_in:
        return resolve(PACKAGE + move.stand_in.removeprefix("compat"))
    if move.internal:
        from .._seam import private_object

        return private_object(move.old)
    raise LookupError(move.old)


def resolve(path: str) -> Any:
    """The object at a dotted path. An attribute wins over a submodule, as `jax.config` must."""
    owner, _, name = path.rpartition(".")
    if owner:
        parent = resolve(owner)
        if hasattr(parent, name):
            return getattr(parent, name)
    return importlib.import_module(path)
