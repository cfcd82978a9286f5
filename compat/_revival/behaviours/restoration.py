"""What a restorer works with."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from enum import Enum, auto
from types import FrameType
from typing import Any

import jax

from ... import _usage
from ..._moves import Change
from ..._seam import ArrayImpl, deprecated_names
from ..patches import Patches

#: What an old form of a function returns for a call that the change does not concern.
UNCHANGED: Any = object()

_LIBRARIES = frozenset({"chex", "equinox", "flax", "haiku", "optax", "orbax", "scipy", "treescope"})
#: What a ufunc or a jitted function offers beside being called.
_MEMBERS = frozenset(
    {"accumulate", "at", "identity", "nargs", "nin", "nout", "outer", "reduce", "reduceat"}
    | {"eval_shape", "lower", "trace"}
)
#: The names of the rows in force. A wrapper that a program has kept does nothing after uninstall.
_in_force: set[str] = set()


class _Author(Enum):
    PLUMBING = auto()
    JAX = auto()
    LIBRARY = auto()
    PROGRAM = auto()


_authors: dict[str, _Author] = {}
_PLUMBING, _JAX, _PROGRAM = _Author.PLUMBING, _Author.JAX, _Author.PROGRAM  # for speed


def _author(frame: FrameType) -> _Author:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    if _usage.is_plumbing(frame) or package == "copy":
        return _Author.PLUMBING
    if _usage.is_modern(frame):
        return _Author.JAX
    return _Author.LIBRARY if package in _LIBRARIES else _Author.PROGRAM


class Restoration:
    """The restoring of one row. All that is done through it is undone by `uninstall`."""

    def __init__(self, change: Change, patches: Patches) -> None:
        self.change = change
        self.patches = patches
        self._recorded_files: set[str] = set()
        _in_force.add(change.name)
        patches.callback(_in_force.discard, change.name)

    def record(self) -> None:
        """Note for `--report` that the running code relies on the behaviour."""
        _usage.record_behaviour(self.change.name, sys._getframe(1))

    def replace(self, owner: Any, name: str, old_form: Callable) -> None:
        """Send every call of `owner.name` through `old_form`, JAX's own too.

        It gets today's function and the arguments, and has to call `record` itself.
        """
        self.patches.set(owner, name, functools.partial(old_form, getattr(owner, name)))

    def wrap(self, old_form: Callable, *paths: str) -> None:
        """Send the calls of these functions, or else of all the row's, through `old_form`.

        It gets today's function and the arguments, and returns the result or `UNCHANGED`.
        JAX's own calls do not reach it. A method is wrapped for arrays and for tracers.
        """
        self._patch(paths, functools.partial(self._wrapper, old_form))

    def wrap_method(self, old_form: Callable, owner: type, name: str) -> None:
        self._patch_method(owner, name, functools.partial(self._wrapper, old_form))

    def rescue(self, old_form: Callable, *paths: str) -> None:
        """Like `wrap`, but only for the calls that today's function refuses."""
        self._patch(paths, functools.partial(self._rescuer, old_form))

    def rescue_method(self, old_form: Callable, owner: type, name: str) -> None:
        self._patch_method(owner, name, functools.partial(self._rescuer, old_form))

    def _patch(self, paths: tuple[str, ...], make_wrapper: Callable) -> None:
        for path in paths or self.change.functions:
            owner, _, name = path.rpartition(".")
            if owner == "jax.Array":
                self._patch_method(ArrayImpl, name, make_wrapper)
                self._patch_method(jax.core.Tracer, name, make_wrapper)
                continue
            module = importlib.import_module(owner)
            if today := vars(module).get(name) or deprecated_names(module).get(name):
                wrapper = make_wrapper(today, name)
                wrapper.__module__, wrapper.__qualname__ = owner, name  # for pickle
                for member in _MEMBERS.intersection(dir(today)):
                    setattr(wrapper, member, getattr(today, member))
                self.patches.set(module, name, wrapper)

    def _patch_method(self, owner: type, name: str, make_wrapper: Callable) -> None:
        today = getattr(owner, name, None) or _forwarded_method(name)
        self.patches.set(owner, name, make_wrapper(today, name))

    def client(self, frame: Any, name: str) -> FrameType | None:
        """The frame that gets the old behaviour when this one uses `name`, if any does."""
        if self.change.name not in _in_force:
            return None
        while True:
            module = frame.f_globals.get("__name__")
            author = _authors.get(module) or _authors.setdefault(module, _author(frame))
            if author is not _PLUMBING or frame.f_back is None:
                break
            frame = frame.f_back
        if author is _PROGRAM:
            return frame
        if author is _JAX:
            # A transform that calls a function without naming it, as in `vmap(jnp.take)`, only
            # passes on the program's call. Operators are never named.
            return None if name[0] == "_" or name in frame.f_code.co_names else frame
        return frame if self.change.for_libraries else None

    def record_use_by(self, frame: FrameType) -> None:
        if frame.f_code.co_filename not in self._recorded_files:
            _usage.record_behaviour(self.change.name, frame)
            if not _usage.is_modern(frame):
                self._recorded_files.add(frame.f_code.co_filename)

    def _wrapper(self, old_form: Callable, today: Callable, name: str) -> Callable:
        @functools.wraps(today, updated=())
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            frame = self.client(sys._getframe(1), name)
            if frame is None:
                return today(*args, **kwargs)
            try:
                result = old_form(today, *args, **kwargs)
            except TypeError:
                if _takes(old_form, today, args, kwargs):
                    raise
                result = UNCHANGED
            if result is UNCHANGED:
                return today(*args, **kwargs)
            self.record_use_by(frame)
            return result

        return wrapper

    def _rescuer(self, old_form: Callable, today: Callable, name: str) -> Callable:
        @functools.wraps(today, updated=())
        def rescuer(*args: Any, **kwargs: Any) -> Any:
            try:
                return today(*args, **kwargs)
            except (TypeError, ValueError, OverflowError):
                frame = self.client(sys._getframe(1), name)
                if frame is None or not _takes(old_form, today, args, kwargs):
                    raise
                if (result := old_form(today, *args, **kwargs)) is UNCHANGED:
                    raise
            self.record_use_by(frame)
            return result

        return rescuer


def _takes(old_form: Callable, today: Callable, args: tuple, kwargs: dict) -> bool:
    """Whether the call fits the old form. If not, it is a new kind of call, or a wrong one."""
    try:
        inspect.signature(old_form).bind(today, *args, **kwargs)
    except TypeError:
        return False
    return True


def _forwarded_method(name: str) -> Callable:
    """A method that tracers find only through their `__getattr__`."""
    return lambda tracer, *args, **kwargs: tracer.__getattr__(name)(*args, **kwargs)
