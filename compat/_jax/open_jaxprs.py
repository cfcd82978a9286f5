"""Tells open jaxprs from closed ones for old code. From JAX 0.11 on, both are of one class.

That class passes for the old `ClosedJaxpr`. An open jaxpr is of a twin class, which old code gets
as `Jaxpr`, and which poses as the merged class only to JAX.
"""

import dis
import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import jax
from jax.extend import core
from jax.extend.core import Jaxpr
from jax.interpreters import partial_eval

from .private import find

#: From JAX 0.11 on, a jaxpr holds its own constants, and this is the same class.
ClosedJaxpr: Any = find("core:ClosedJaxpr") or Jaxpr
ARE_MERGED = ClosedJaxpr is Jaxpr
#: Those from which old code took `Jaxpr`.
MODULES = [jax.core, core, partial_eval, find("core"), find("interpreters.partial_eval")]

#: Whose frames see two classes. A patch sets it.
sees_two_classes: Callable[[FrameType], bool] | None = None
#: The jaxprs that are known to have been closed ones, each with the open one that it held.
_held: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _is_old_code(frame: FrameType) -> bool:
    return sees_two_classes is not None and sees_two_classes(frame)


class _NotYetGiven:
    """A jaxpr now tells its constant variables from its inputs only by counting its constants."""

    def __repr__(self) -> str:
        return "<a constant that ClosedJaxpr or eval_jaxpr will supply>"


def jaxpr_arguments(*args: Any, **kwargs: Any) -> tuple[tuple, dict]:
    """Those of the merged class, for a call of either old one."""
    if "jaxpr" in kwargs or (args and isinstance(args[0], Jaxpr)):
        given = dict(zip(["jaxpr", "consts"], args), **kwargs)
        jaxpr, consts = given["jaxpr"], given.get("consts")
        # Old code closes again what it takes for an open jaxpr, and must not lose the constants.
        return (jaxpr, consts or jaxpr.consts), {}
    constvars = args[0] if args else kwargs.get("constvars")
    if not constvars or "consts" in kwargs:
        return args, kwargs
    return args, {**kwargs, "consts": [_NotYetGiven()] * len(constvars)}


@functools.cache
def _also_tests_for_closed(code: CodeType) -> bool:
    """Whether `ClosedJaxpr` is the last argument of a call in it, as it is of `isinstance`."""
    pairs = itertools.pairwise(dis.get_instructions(code))
    return any(one.argval == "ClosedJaxpr" and then.opname == "CALL" for one, then in pairs)


class _IsOpen(type):
    def __instancecheck__(cls, value: Any) -> bool:
        if type(value) is not Jaxpr or value in _held:
            return issubclass(type(value), cls)
        # One that JAX has made serves as either. Code with a branch for each must take only one.
        return not _also_tests_for_closed(sys._getframe(1).f_code)


def _only_for_jax(name: str, get: Callable) -> property:
    def member(jaxpr: Any) -> Any:
        if _is_old_code(sys._getframe(1)):
            raise AttributeError(f"'Jaxpr' object has no attribute {name!r}")
        return get(jaxpr)

    return property(member)


def _initialize(jaxpr: Any, /, *args: Any, **kwargs: Any) -> None:
    args, kwargs = jaxpr_arguments(*args, **kwargs)
    Jaxpr.__init__(jaxpr, *args, **kwargs)


def _replace(jaxpr: Any, /, **changes: Any) -> Any:
    changes = jaxpr_arguments(**changes)[1] if "constvars" in changes else changes
    return opened(Jaxpr.replace(jaxpr, **changes))


def _twin() -> type:
    members = {name: one for name, one in vars(Jaxpr).items() if name not in Jaxpr.__slots__}
    members |= {
        "__class__": property(lambda self: type(self) if _is_old_code(sys._getframe(1)) else Jaxpr),
        "__init__": _initialize,
        "__module__": "jax.extend.core",
        "replace": _replace,
        "jaxpr": _only_for_jax("jaxpr", lambda jaxpr: jaxpr),
        "consts": _only_for_jax("consts", members["consts"].fget),
    }
    twin = _IsOpen("Jaxpr", (), members)
    (find("util:weakref_cache_key_types") or set()).add(twin)  # so that caches let go of one
    return twin


OpenJaxpr: Any = _twin() if ARE_MERGED else Jaxpr


def opened(jaxpr: Any) -> Any:
    """An open jaxpr that shares this one's equations."""
    return OpenJaxpr(jaxpr, jaxpr.consts) if ARE_MERGED else jaxpr


def closed(jaxpr: Any) -> Any:
    """The same object, which from now on is not taken for an open jaxpr."""
    if ARE_MERGED:
        _held[jaxpr] = opened(jaxpr)
    return jaxpr


def known_class(jaxpr: Any) -> Callable | None:
    """`opened` or `closed`, if this jaxpr has been through one of them."""
    return opened if type(jaxpr) is OpenJaxpr else closed if jaxpr in _held else None


def _inner(jaxpr: Any) -> Any:
    if not _is_old_code(sys._getframe(1)):
        return jaxpr
    return _held[jaxpr] if jaxpr in _held else opened(jaxpr)


#: For the merged class's `jaxpr`, which gives the object itself.
INNER_JAXPR = property(_inner)
