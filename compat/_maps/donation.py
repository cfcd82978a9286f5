"""Remembers which call took a donated array, so that a later use of it can say so."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax

from .. import _seam
from .._errors import DonatedError
from .request import Request


def record(leaves: Iterable[Any], title: str) -> None:
    """The note lives on the array itself, so there is nothing to clean up."""
    for x in leaves:
        if type(x) is _seam.ArrayImpl:
            x._compat_donated_to = title


def any_gone(leaves: Sequence[Any]) -> bool:
    on_device = _seam.ArrayImpl
    return any([x.is_deleted() if type(x) is on_device else _is_gone(x) for x in leaves])


def _is_gone(x: Any) -> bool:
    return hasattr(type(x), "is_deleted") and not isinstance(x, _seam.Tracer) and x.is_deleted()


def raise_if_gone(request: Request) -> None:
    for leaf, x in enumerate(request.leaves if any_gone(request.leaves) else ()):
        if _is_gone(x):
            taker = getattr(x, "_compat_donated_to", None)
            fate = f"donated to {taker}" if taker else "deleted, or donated to an earlier call"
            raise DonatedError(
                f"{request.title} got an array that no longer exists: {request.path(leaf)} was "
                f"{fate}. Use that call's result in its place, as in `state = step(state)`, or "
                "take the argument out of donate_argnums."
            ) from None


def separate_twins(leaves: list[Any], donated: Sequence[bool]) -> None:
    """Copy each donated array that is passed more than once."""
    if len(set(map(id, leaves))) == len(leaves):
        return
    taken = {id(x) for x, gives in zip(leaves, donated) if not gives}
    for leaf, x in enumerate(leaves):
        if donated[leaf] and isinstance(x, jax.Array):
            if id(x) in taken:
                leaves[leaf] = x.copy()
            taken.add(id(x))
