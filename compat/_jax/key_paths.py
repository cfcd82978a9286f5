"""Key paths that are registered after their class, as they were until JAX 0.4.24."""

from collections.abc import Callable
from typing import Any

from jax import tree_util

_keys_of: dict[type, Callable] = {}


def register_keypaths(ty: type, handler: Callable) -> None:
    _keys_of[ty] = handler


def with_late_keys(kind: type, flatten: Callable) -> Callable:
    """JAX takes a class's keys only together with the class."""

    def flatten_with_keys(node: Any) -> tuple[list, Any]:
        children, static = flatten(node)
        children = list(children)
        numbered = map(tree_util.FlattenedIndexKey, range(len(children)))
        keys = _keys_of[kind](node) if kind in _keys_of else numbered
        return list(zip(keys, children, strict=True)), static

    return flatten_with_keys
