"""Remembers which call took a donated array, so that a later use of it can say so."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax

from ... import _jax
from ..._errors import DonatedError
from .call import Call


def record(leaves: Iterable[Any], title: str) -> None:
    """The note lives on the array itself, so there is nothing to clean up."""
    for x in leaves:
        if type(x) is _jax.ArrayImpl:
            x._compat_donated_to = title


def _is_gone(x: Any) -> bool:
    if type(x) is _jax.ArrayImpl:
        return x.is_deleted()
    return hasattr(type(x), "is_deleted") and not isinstance(x, _jax.Tracer) and x.is_deleted()


def raise_if_gone(call: Call) -> None:
    """JAX would not say who took it, and on 0.6 to 0.11.1 a later call could then hang."""
    for leaf, x in enumerate(call.leaves):
        if _is_gone(x):
            taker = getattr(x, "_compat_donated_to", None)
            fate = f"donated to {taker}" if taker else "deleted, or donated to an earlier call"
            raise DonatedError(
                f"{call.title} got an array that no longer exists: {call.path(leaf)} was "
                f"{fate}. Use that call's result in its place, as in `state = step(state)`, or "
                "take the argument out of donate_argnums."
            )


def has_twins(leaves: Sequence[Any]) -> bool:
    """JAX would notice only once some devices have given their buffers away."""
    return len(set(map(id, leaves))) < len(leaves)


def separate_twins(leaves: list[Any], donated: Sequence[bool]) -> None:
    """Copy each donated array that is passed more than once."""
    if not (any(donated) and has_twins(leaves)):
        return
    taken = {id(x) for x, gives in zip(leaves, donated) if not gives}
    for leaf, x in enumerate(leaves):
        if donated[leaf] and isinstance(x, jax.Array):
            if id(x) in taken:
                leaves[leaf] = x.copy()
            taken.add(id(x))
