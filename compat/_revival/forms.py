"""The old forms of a call: how to tell each, and how to restate it for today's function."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._moves import Move
from . import usage
from .lookup import replacement

Call = tuple[tuple, dict[str, Any]]


@dataclass(frozen=True)
class Form:
    matches: Callable[[tuple, dict], bool]
    #: Not needed where the row has a stand-in, which takes the call as it is.
    restate: Callable[[tuple, dict], Call] = lambda args, kwargs: (args, kwargs)
    #: For a function that makes a function, where the old form shows only when that is called.
    adapt_result: Callable[[Callable, Move, Call], Callable] | None = None


def form_of(move: Move) -> Form:
    if move.kind == "keyword":
        return _keyword(move.parameter, move.native)
    if move.signature:
        return _FROM_SIGNATURE[move.parameter](move.signature.split(", "))
    return _FIXED[move.parameter]


def _keyword(old: str, new: str | None) -> Form:
    def restate(args: tuple, kwargs: dict) -> Call:
        others = {name: value for name, value in kwargs.items() if name != old}
        return args, dict(**others, **({new: kwargs[old]} if new else {}))

    return Form(lambda args, kwargs: old in kwargs, restate)


def _by_position(parameters: list[str]) -> Form:
    """What follows `*` could be passed by position."""
    count = parameters.index("*")
    keywords = parameters[count + 1 :]
    return Form(
        lambda args, kwargs: count < len(args) <= count + len(keywords),
        lambda args, kwargs: (args[:count], dict(**dict(zip(keywords, args[count:])), **kwargs)),
    )


def _by_keyword(parameters: list[str]) -> Form:
    """What precedes `/` could be passed by keyword."""
    names = parameters[: parameters.index("/")]

    def restate(args: tuple, kwargs: dict) -> Call:
        args, kwargs = tuple(args), dict(kwargs)
        while len(args) < len(names) and names[len(args)] in kwargs:
            args += (kwargs.pop(names[len(args)]),)
        return args, kwargs

    return Form(lambda args, kwargs: len(args) < len(names) and names[len(args)] in kwargs, restate)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _as_array(value: Any) -> Any:
    import jax.numpy as jnp

    return jnp.asarray(value) if _is_list(value) else value


def _lists(parameters: list[str]) -> Form:
    """These leading parameters took lists for arrays."""
    count = None if parameters[0].startswith("*") else len(parameters)
    return Form(
        lambda args, kwargs: any(map(_is_list, args[:count])),
        lambda args, kwargs: ((*map(_as_array, args[:count]), *args[count or len(args) :]), kwargs),
    )


def _has_braces(args: tuple, kwargs: dict) -> bool:
    return "_use_xeinsum" in kwargs or any(isinstance(a, str) and "{" in a for a in args[:1])


def _has_named_shape(args: tuple, kwargs: dict) -> bool:
    # By name, so that an ordinary call loads nothing of ours.
    return any(type(value).__name__ == "NamedShape" for value in (*args, *kwargs.values()))


def _has_named_axis(args: tuple, kwargs: dict) -> bool:
    axis: Any = kwargs.get("axis", args[1] if len(args) > 1 else None)
    try:
        for position in axis if _is_list(axis) else [axis or 0]:
            operator.index(position)
    except TypeError:
        return True
    return False


def _has_mask_of_numbers(args: tuple, kwargs: dict) -> bool:
    return getattr(kwargs.get("where"), "dtype", bool) != bool  # noqa: E721


def _has_none_against_a_leaf(args: tuple, kwargs: dict) -> bool:
    from jax.tree_util import tree_structure

    if len(args) < 3:
        return False
    structure = tree_structure(args[1], kwargs.get("is_leaf"))
    try:
        for other in args[2:]:
            structure.flatten_up_to(other)
    except ValueError as error:
        return "None" in str(error)
    return False


def _taking_named_shapes(initializer: Callable, move: Move, made_with: Call) -> Callable:
    @functools.wraps(initializer)
    def initialize(*args: Any, **kwargs: Any) -> Any:
        if not _has_named_shape(args, kwargs):
            return initializer(*args, **kwargs)
        usage.record(move.old)
        return replacement(move)(*made_with[0], **made_with[1])(*args, **kwargs)

    return initialize


def _moving_inputs(mapped: Callable, move: Move, made_with: Call) -> Callable:
    """pmap took its inputs from wherever they were. It now refuses, before anything runs."""
    import jax

    from .._seam import is_placement_error

    def release(x: Any, everything: bool) -> Any:
        if not isinstance(x, jax.Array) or isinstance(x, jax.core.Tracer):
            return x
        return jax.device_get(x) if everything or x.is_fully_replicated else x

    @functools.wraps(mapped)
    def call(*args: Any, **kwargs: Any) -> Any:
        # What is split over devices is mostly an earlier result, large and already in place.
        for everything in (False, True):
            try:
                return mapped(*args, **kwargs)
            except ValueError as error:
                if not is_placement_error(error):
                    raise
            usage.record(move.old)
            moving = functools.partial(release, everything=everything)
            args, kwargs = jax.tree.map(moving, (args, kwargs))
        return mapped(*args, **kwargs)

    return call


def _keeping_a_list(chained: Any, move: Move, made_with: Call) -> Any:
    from ..legacy._optax import with_list_state

    usage.record(move.old)
    return with_list_state(chained)


_FROM_SIGNATURE = {"by position": _by_position, "by keyword": _by_keyword, "lists": _lists}
_FIXED = {
    "braces": Form(_has_braces),
    "options by position": Form(lambda args, _: len(args) > 1),
    "NamedShape": Form(_has_named_shape),
    "NamedShape for its result": Form(lambda *call: True, adapt_result=_taking_named_shapes),
    "inputs placed elsewhere": Form(lambda *call: True, adapt_result=_moving_inputs),
    "state as a list": Form(lambda *call: True, adapt_result=_keeping_a_list),
    "named axis": Form(_has_named_axis),
    "no vmap_method": Form(lambda _, kwargs: "vmap_method" not in kwargs),
    "None against a leaf": Form(_has_none_against_a_leaf),
    "mask of numbers": Form(
        _has_mask_of_numbers, lambda args, kwargs: (args, {**kwargs, "where": kwargs["where"] != 0})
    ),
    "nested lists": Form(
        lambda args, _: bool(args) and _is_list(args[0]) and any(map(_is_list, args[0])),
        lambda args, kwargs: (([*map(_as_array, args[0])], *args[1:]), kwargs),
    ),
}
