"""Reads a call of pjit as whichever release's signature it fits."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from .call import Slot, parameters, positions

_LAST = ("keep_unused", "device", "backend", "inline", "abstracted_axes")
_UNTIL_0_4_1 = ("static_argnums", "donate_argnums")
_FROM_0_4_2 = ("static_argnums", "static_argnames", "donate_argnums", *_LAST)
_FROM_0_4_14 = (*_FROM_0_4_2[:3], "donate_argnames", *_LAST)
_OLDER_NAMES = {"in_axis_resources": "in_shardings", "out_axis_resources": "out_shardings"}


def read_options(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The options that were given after `fun`, by their newest names."""
    order = ("in_shardings", "out_shardings", *_order(args[2:], kwargs))
    if len(args) > len(order):
        raise TypeError(f"pjit takes at most {len(order) + 1} positional arguments.")
    options = dict(zip(order, args))
    for keyword, value in kwargs.items():
        name = _OLDER_NAMES.get(keyword, keyword)
        if name not in (*_OLDER_NAMES.values(), *_FROM_0_4_14):
            raise TypeError(f"pjit got an unexpected keyword argument {keyword!r}.")
        if name in options:
            raise _GivenTwice(f"pjit got {name} twice, once as {keyword}=. Give only one.")
        options[name] = value
    if options.get("abstracted_axes") is not None:
        raise NotImplementedError("pjit's abstracted_axes needs dynamic shapes, which JAX removed.")
    return options


class _GivenTwice(TypeError, ValueError):
    pass


def _order(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, ...]:
    if len(args) == 2 and "donate_argnums" not in kwargs and not _holds_names(args[1]):
        return _UNTIL_0_4_1
    return _FROM_0_4_2 if len(args) > 3 and isinstance(args[3], bool) else _FROM_0_4_14


def _holds_names(value: Any) -> bool:
    return isinstance(value, Iterable) and any(isinstance(item, str) for item in value)


def slots(fun: Callable[..., Any], options: dict[str, Any], kind: str) -> tuple[Slot, ...]:
    """The static or donated parameters, by position and by keyword, however they were given."""
    numbers = positions(options.get(f"{kind}_argnums"), f"{kind}_argnums")
    given = options.get(f"{kind}_argnames") or ()
    names = (given,) if isinstance(given, str) else tuple(given)
    if not numbers and not names:
        return ()
    declared = parameters(fun)
    for name in names:
        if not isinstance(name, str) or not _takes_keyword(fun, name):
            raise ValueError(
                f"pjit's {kind}_argnames has {name!r}, which is not a parameter of {fun}."
            )
    both = [(at, name) for at, name in enumerate(declared) if at in numbers or name in names]
    return tuple(dict.fromkeys([*numbers, *names, *(slot for pair in both for slot in pair)]))


def _takes_keyword(fun: Callable[..., Any], name: str) -> bool:
    try:
        inspect.signature(fun).bind_partial(**{name: None})
    except TypeError:
        return False
    except ValueError:  # no signature to check against
        pass
    return True
