"""Comparisons of shardings in the compiler's form: an `OpSharding` or an `HloSharding`."""

from typing import Any

from .._jax.op_shardings import as_hlo_sharding

__all__ = ["are_op_shardings_equal", "is_op_sharding_replicated"]


def is_op_sharding_replicated(op: Any) -> bool:
    """Whether each of its devices holds the whole array."""
    sharding = as_hlo_sharding(op)
    # Asking a tuple for its number of devices aborts the process.
    is_on_one_device = not sharding.tuple_elements() and sharding.num_devices() == 1
    return is_on_one_device or sharding.is_replicated()


def are_op_shardings_equal(op1: Any, op2: Any) -> bool:
    """Whether they lay an array out alike."""
    both_whole = all(map(is_op_sharding_replicated, (op1, op2)))
    return both_whole or as_hlo_sharding(op1) == as_hlo_sharding(op2)
