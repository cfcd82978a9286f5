"""What `jax.experimental.shard_map` offered beside `shard_map`, for use with `compat.shard_map`."""

from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax.extend.core import Primitive

from .._engine.lowering.replication.rules import REGISTERED
from .._engine.lowering.transfer import Transfer, transfer

__all__ = ["pbroadcast", "register_check", "register_standard_check", "register_standard_rewrite"]


def pbroadcast(x: Any, axis_name: Hashable) -> Any:
    """Let a replicated pytree vary along mesh axes. Its gradient is summed over those axes."""
    axes = axis_name if isinstance(axis_name, tuple) else (axis_name,)
    return jax.tree.map(lambda leaf: transfer(leaf, Transfer.SPREAD, axes), x)


def register_check(primitive: Primitive) -> Callable[[Callable], Callable]:
    """A decorator for the replication rule of a primitive of your own.

    The rule takes the mesh, for each operand the set of axes along which it is replicated, and the
    primitive's parameters. It returns such a set, or a list with one for each result.
    """
    return lambda rule: REGISTERED.setdefault(primitive, rule)


def register_standard_check(primitive: Primitive) -> None:
    """Declare that a primitive's results are replicated wherever all of its operands are."""
    register_check(primitive)(_replicated_where_all_operands_are)


def register_standard_rewrite(primitive: Primitive) -> None:
    """Kept for old code. jax-compat derives the rewrite from the check."""


def _replicated_where_all_operands_are(mesh: Any, *operands: set, **params: Any) -> set | None:
    return set.intersection(*operands) if operands else None
