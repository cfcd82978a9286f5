"""What Optax has dropped or changed. Needs no Optax."""

from typing import Annotated, Any, NamedTuple

#: Works as a base class, like old Optax's `OptState`, and in annotations, like today's.
OptState: Any = Annotated[Any, "the state of an optimizer"]
OptState.__mro_entries__ = lambda bases: NamedTuple.__mro_entries__((NamedTuple,))  # type: ignore[attr-defined]


class ScaleByFromageState(NamedTuple):
    """The state of Optax's removed Fromage transformation: a count of steps."""

    count: Any


def with_list_state(chained: Any) -> Any:
    """The same chain of transformations, with a list for the tuple of their states."""

    def init(params: Any) -> list:
        return list(chained.init(params))

    def update(updates: Any, state: Any, params: Any = None, **extra: Any) -> tuple[Any, list]:
        updates, state = chained.update(updates, state, params, **extra)
        return updates, list(state)

    return chained._replace(init=init, update=update)
