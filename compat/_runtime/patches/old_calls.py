"""Old keywords and forms of argument: how to tell each, and how to restate it for today's function.

Any other call goes to the library's function untouched.
"""

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from packaging.version import Version

from ..._catalog import Form, Removal
from ..._settings import settings
from .. import usage
from ..lookup import replacement
from ..patcher import Patcher, current

Call = tuple[tuple, dict[str, Any]]


@dataclass(frozen=True)
class Adapter:
    matches: Callable[[tuple, dict], bool]
    #: Not needed where the entry has a function of ours, which takes the call as it is.
    restate: Callable[[tuple, dict], Call] = lambda args, kwargs: (args, kwargs)
    #: For a function that makes a function, where the old form shows only when that is called.
    adapt_result: Callable[[Callable, Removal, Call], Callable] | None = None


#: By the path of each patched function. Its patches share one wrapper, which keeps calls cheap.
_adapters: dict[str, list[tuple[Removal, Adapter]]] = {}


def accept(patcher: Patcher) -> None:
    entry = patcher.entry
    if entry.path not in _adapters:
        patcher.set_item(_adapters, entry.path, [])
        targets: list[Any] = [(patcher.module, entry.name)]
        if isinstance(today := current(*targets[0]), type):
            targets = [(today, name) for name in ("__new__", "__init__") if name in vars(today)]
        for target in targets:
            patcher.decorate(target, functools.partial(_accepting, _adapters[entry.path]))
    _adapters[entry.path].append((entry, _adapter_for(entry)))


def _accepting(adapters: list[tuple[Removal, Adapter]], today: Callable) -> Callable:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for entry, adapter in adapters:
            if adapter.matches(args, kwargs) and _applies(entry):
                if adapter.adapt_result:
                    return adapter.adapt_result(today(*args, **kwargs), entry, (args, kwargs))
                usage.record(entry.old)
                if entry.stand_in:
                    return replacement(entry)(*args, **kwargs)
                args, kwargs = adapter.restate(args, kwargs)
        return today(*args, **kwargs)

    return wrapper


def _applies(entry: Removal) -> bool:
    """A function that the program has kept takes its old calls even after `uninstall`."""
    if entry.restored_below and not settings.is_before(Version(entry.restored_below)):
        return False
    is_on = entry.old not in settings.without
    return is_on and usage.is_among(sys._getframe(2), "outside JAX", entry.name)


def _adapter_for(entry: Removal) -> Adapter:
    match entry.form:
        case None:
            return _keyword(entry.keyword, entry.native)
        case Form.BY_POSITION:
            return _by_position(len(entry.positional), entry.keyword_only)
        case Form.BY_KEYWORD:
            return _by_keyword(entry.positional)
        case Form.LISTS:
            return _lists(entry.array_count)
    return _SAME_FOR_EVERY_FUNCTION[entry.form]


def _keyword(old: str, new: str | None) -> Adapter:
    def restate(args: tuple, kwargs: dict) -> Call:
        others = {name: value for name, value in kwargs.items() if name != old}
        renamed = {new: kwargs[old]} if new else {}
        return args, dict(**others, **renamed)  # raises if both names were given

    return Adapter(lambda args, kwargs: old in kwargs, restate)


def _by_position(count: int, keyword_only: tuple[str, ...]) -> Adapter:
    """These keywords could follow the first `count` arguments by position."""

    def restate(args: tuple, kwargs: dict) -> Call:
        named = dict(zip(keyword_only, args[count:]))
        return args[:count], dict(**named, **kwargs)

    return Adapter(lambda args, kwargs: count < len(args) <= count + len(keyword_only), restate)


def _by_keyword(positional: tuple[str, ...]) -> Adapter:
    """These parameters could be passed by keyword."""

    def names_the_next(args: tuple, kwargs: dict) -> bool:
        return len(args) < len(positional) and positional[len(args)] in kwargs

    def restate(args: tuple, kwargs: dict) -> Call:
        kwargs = dict(kwargs)
        while names_the_next(args, kwargs):
            args += (kwargs.pop(positional[len(args)]),)
        return args, kwargs

    return Adapter(names_the_next, restate)


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple))


def _as_array(value: Any) -> Any:
    import jax.numpy as jnp

    return jnp.asarray(value) if _is_list(value) else value


def _lists(count: int | None) -> Adapter:
    """This many leading parameters, or all, took lists for arrays."""

    def restate(args: tuple, kwargs: dict) -> Call:
        arrays = tuple(map(_as_array, args[:count]))
        return arrays + args[len(arrays) :], kwargs

    return Adapter(lambda args, kwargs: any(map(_is_list, args[:count])), restate)


def _has_nested_lists(args: tuple, kwargs: dict) -> bool:
    items = args[0] if args else None
    return isinstance(items, Iterator) or (_is_list(items) and any(map(_is_list, args[0])))


def _with_list_of_arrays(args: tuple, kwargs: dict) -> Call:
    items, *others = args
    return (list(map(_as_array, items)), *others), kwargs


def _has_braces(args: tuple, kwargs: dict) -> bool:
    return "_use_xeinsum" in kwargs or any(isinstance(a, str) and "{" in a for a in args[:1])


def _has_named_shape(args: tuple, kwargs: dict) -> bool:
    # By name, so that an ordinary call loads nothing of ours.
    for value in (*args, *kwargs.values()):  # noqa: SIM110 (a generator is three times slower)
        if type(value).__name__ == "NamedShape":
            return True
    return False


def _has_named_axis(args: tuple, kwargs: dict) -> bool:
    axis: Any = kwargs.get("axis", args[1] if len(args) > 1 else None)
    if axis is None or type(axis) is int:
        return False
    try:
        for position in axis if _is_list(axis) else [axis]:
            operator.index(position)
    except TypeError:
        return True
    return False


def _has_mask_of_numbers(args: tuple, kwargs: dict) -> bool:
    return getattr(kwargs.get("where"), "dtype", bool) != bool  # noqa: E721


def _with_boolean_mask(args: tuple, kwargs: dict) -> Call:
    return args, {**kwargs, "where": kwargs["where"] != 0}


def _has_none_against_a_leaf(args: tuple, kwargs: dict) -> bool:
    from jax.tree_util import tree_structure

    if len(args) < 3:
        return False
    structure = tree_structure(args[1], kwargs.get("is_leaf"))
    try:
        for other in args[2:]:
            structure.flatten_up_to(other)
    except ValueError as error:
        from ..._jax import is_none_against_a_leaf

        return is_none_against_a_leaf(error)
    return False


def _taking_named_shapes(initializer: Callable, entry: Removal, made_with: Call) -> Callable:
    @functools.wraps(initializer)
    def initialize(*args: Any, **kwargs: Any) -> Any:
        if not _has_named_shape(args, kwargs):
            return initializer(*args, **kwargs)
        usage.record(entry.old)
        maker_args, maker_kwargs = made_with
        named_initializer = replacement(entry)(*maker_args, **maker_kwargs)
        return named_initializer(*args, **kwargs)

    return initialize


def _keeping_a_list(chained: Any, entry: Removal, made_with: Call) -> Any:
    from ...legacy._optax import with_list_state

    usage.record(entry.old)
    return with_list_state(chained)


def _always(args: tuple, kwargs: dict) -> bool:
    return True


_SAME_FOR_EVERY_FUNCTION = {
    Form.BRACES: Adapter(_has_braces),
    Form.LIST_STATE: Adapter(_always, adapt_result=_keeping_a_list),
    Form.NAMED_AXIS: Adapter(_has_named_axis),
    Form.NAMED_SHAPE: Adapter(_has_named_shape),
    Form.NAMED_SHAPE_FOR_RESULT: Adapter(_always, adapt_result=_taking_named_shapes),
    Form.NESTED_LISTS: Adapter(_has_nested_lists, _with_list_of_arrays),
    Form.NONE_AGAINST_LEAF: Adapter(_has_none_against_a_leaf),
    Form.NO_VMAP_METHOD: Adapter(lambda args, kwargs: "vmap_method" not in kwargs),
    Form.NUMERIC_MASK: Adapter(_has_mask_of_numbers, _with_boolean_mask),
    Form.OPTIONS_BY_POSITION: Adapter(lambda args, kwargs: len(args) > 1),
}
