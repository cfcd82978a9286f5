"""The line of source that JAX names for an operation, in errors and in profiles."""

import functools

from .private import lookup


@functools.cache
def never_blame(folder: str) -> None:
    """Name the callers of the code in this folder, as JAX does for its own."""
    lookup("source_info_util:register_exclusion", "the right lines in errors")(folder)
