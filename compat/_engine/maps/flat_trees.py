"""Keeps from `jit` the trees that it cannot give shardings to.

A node that flattens its contents with `tree_flatten`, as old Haiku's mappings and Chex's
dataclasses do, drops its None leaves. `jit` makes a tree of None for the layouts.
"""

from collections.abc import Callable
from typing import Any

import jax


def for_jit(tree: Any) -> Any:
    """The structure itself, or that of a tuple of its leaves."""
    try:
        tree.flatten_up_to(tree.unflatten([None] * tree.num_leaves))
    except (ValueError, TypeError, AttributeError):  # or its constructor wants real values
        return jax.tree.structure((0,) * tree.num_leaves)
    return tree


def with_trees(function: Callable, given: Any, wanted: Any) -> Callable:
    """Calls a function whose arguments have the structure `given`, and shapes its result."""
    return lambda *args: wanted.unflatten(
        jax.tree.leaves(function(*given.unflatten(jax.tree.leaves(args))))
    )
