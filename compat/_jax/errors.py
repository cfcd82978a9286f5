"""Recognises the errors of JAX's that have no public type of their own."""

import re

from .private import find

_INTERNAL = find("api_util:InternalFloatingPointError") or find(
    "dispatch:InternalFloatingPointError"
)
#: What a compiled call raises under `jax_debug_nans` or `jax_debug_infs`.
INVALID_VALUE_ERRORS: tuple[type[Exception], ...] = (
    FloatingPointError,
    _INTERNAL or FloatingPointError,
)
#: What a spec that repeats a mesh axis raises, in the releases where that is no ValueError.
REPEATED_AXIS_ERROR = find("named_sharding:DuplicateSpecError")


def is_placement_error(error: ValueError) -> bool:
    """Whether a compiled function refused an input for the devices that it is on."""
    return any(
        words in str(error) for words in ("incompatible devices", "does not match the sharding")
    )


def is_mesh_mismatch(error: ValueError) -> bool:
    """Whether JAX refused to make a value whose type has another mesh than the one in scope."""
    return str(error).startswith("Context mesh")


def is_none_against_a_leaf(error: ValueError) -> bool:
    """Whether two pytrees failed to match because one has None where the other has a leaf."""
    return "None" in str(error)


def unbound_axis_name(error: NameError) -> str | None:
    """The name, as text, if the error is a collective's complaint about an axis name."""
    found = re.search(r"unbound axis name: (.*?)(?:\. To fix this|$)", str(error))
    return found[1] if found else None
