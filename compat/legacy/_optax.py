"""The types that Optax has dropped or changed. Needs no Optax."""

from typing import Annotated, Any, NamedTuple

# It was NamedTuple itself, and is now a type for annotations. This serves as both.
OptState: Any = Annotated[Any, "the state of an optimizer"]
OptState.__mro_entries__ = lambda bases: NamedTuple.__mro_entries__((NamedTuple,))  # type: ignore[attr-defined]


class ScaleByFromageState(NamedTuple):
    count: Any
