"""Exception types. Where the old type changed between releases, ours inherits from each."""

from collections.abc import Hashable, Iterable

from jax.errors import JAXTypeError

__all__ = ["JAXTypeError", "VaryingResultWarning"]


class VaryingResultWarning(UserWarning, TypeError):
    """A result varies over an axis that its `out_axes` omits, so index 0's value is returned.

    A warnings filter that turns this into an error gives the TypeError of JAX 0.2.13 to 0.4.25.
    """


class SizeError(ValueError, AssertionError):
    """Sizes that do not divide, or a mesh whose rank and names disagree."""


class UnknownResourceError(ValueError, TypeError):
    """`axis_resources` names something that is not in scope."""


class NoMeshError(ValueError, NotImplementedError, KeyError, AttributeError):
    """A PartitionSpec was used outside any mesh. Also a RuntimeError."""

    __str__ = ValueError.__str__  # KeyError would print the message in quotes


class KeywordError(ValueError, NotImplementedError, TypeError):
    """Keyword arguments were passed to a function whose inputs are declared by position."""


class DonatedError(RuntimeError, ValueError):
    """An argument's buffer is gone."""


class UnboundAxisError(NameError):
    """A collective uses a name that no enclosing map binds."""


class UnsupportedPrimitiveError(NotImplementedError):
    """An equation uses a map's names in a way that the lowering cannot see into."""


def listed(names: Iterable[Hashable]) -> str:
    """Names as they read in a message."""
    return ", ".join(map(repr, names)) or "none"
