"""The only way in which a patch changes anything, so that all of it can be undone."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import FrameType, ModuleType
from typing import Any

from .._catalog import Removal
from .._settings import settings
from . import usage
from .lookup import resolve
from .patch import Patch

#: What an old form of a function returns for a call that the patch does not concern.
UNCHANGED: Any = object()
#: A dotted path, or an owner and the name of its attribute.
Target = str | tuple[Any, str]

#: What a ufunc, a jitted function or a bound method offers beside being called.
_MEMBERS = frozenset(
    {"accumulate", "at", "identity", "nargs", "nin", "nout", "outer", "reduce", "reduceat"}
    | {"eval_shape", "lower", "trace", "__self__"}
)
#: The effects of the applied patches. A wrapper that a program has kept does nothing without.
_in_force: set[tuple[str, str]] = set()


class Edits(ExitStack):
    """Changes to other people's objects. `close` undoes them, the latest first."""

    on_undo = ExitStack.callback

    def set(self, owner: Any, name: str, value: Any) -> None:
        """For a value or a new name. A function that exists is patched with `decorate`."""
        if isinstance(owner, ModuleType) and f"{owner.__name__}.{name}" in settings.without:
            return  # a removed name that is turned off must not come back by another patch
        self._remember(owner, name)
        setattr(owner, name, value)

    def delete(self, owner: Any, name: str) -> None:
        self._remember(owner, name)
        _discard(owner, name)

    def _remember(self, owner: Any, name: str) -> None:
        if name in vars(owner):
            self.on_undo(setattr, owner, name, vars(owner)[name])
        else:
            self.on_undo(_discard, owner, name)

    def set_item(self, mapping: Any, key: Any, value: Any) -> None:
        if key in mapping:
            self.on_undo(mapping.__setitem__, key, mapping[key])
        else:
            self.on_undo(mapping.pop, key, None)
        mapping[key] = value

    def decorate(self, target: Target, decorator: Callable[[Callable], Callable]) -> None:
        """Put `decorator(today)` in the place of today's function, if there is one.

        The result keeps that function's name, signature, pickling and binding.
        """
        for owner, name in _places(target):
            if today := current(owner, name):
                self.set(owner, name, _disguised(decorator(today), today, owner, name))


class SharedEdits(Edits):
    """What several patches build on, such as a module's `__getattr__`. It lasts to `uninstall`."""

    def __init__(self) -> None:
        super().__init__()
        #: `once(make, *args)` is `make(self, *args)`, which only its first use calls.
        self.once = functools.cache(lambda make, *args: make(self, *args))


class Patcher(Edits):
    """Applies one patch, now that `module` has been imported."""

    def __init__(self, patch: Patch, module: ModuleType, shared: SharedEdits) -> None:
        super().__init__()
        self.patch, self.module, self.shared = patch, module, shared
        self.targets = patch.targets.split()
        #: Tells `--report` that the patch has an effect on the running code.
        self.record = functools.partial(usage.record, patch.id)
        self._effect, self._callers = patch.effect, patch.callers
        _in_force.add(self._effect)
        self.on_undo(_in_force.discard, self._effect)

    @property
    def entry(self) -> Removal:
        assert self.patch.entry
        return self.patch.entry

    def recording(self, function: Callable) -> Callable:
        """For a function that is added: the same, but each call of it counts as an effect."""

        def recorded(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            self.record()
            return result

        return recorded

    def applies_to(self, frame: FrameType, name: str = "") -> bool:
        """Whether the code in this frame gets the replacement when it uses `name`."""
        return self._effect in _in_force and usage.is_among(frame, self._callers, name)

    def wrap(self, old_form: Callable, *targets: Target) -> None:
        """Send the calls of these functions, or else of the patch's targets, through `old_form`.

        It gets today's function and the arguments, and returns the result or `UNCHANGED`.
        """
        for target in targets or self.targets:
            self.decorate(target, functools.partial(self.wrapper, old_form, _name_of(target)))

    def rescue(self, old_form: Callable, *targets: Target) -> None:
        """Like `wrap`, but only for the calls that today's function refuses."""
        for target in targets or self.targets:
            self.decorate(target, functools.partial(self._rescuer, old_form, _name_of(target)))

    def replace(self, old_form: Callable, *targets: Target) -> None:
        """Like `wrap`, but `old_form` serves every call of every caller, and calls `record`."""
        for target in targets or self.targets:
            self.decorate(target, lambda today: lambda *a, **k: old_form(today, *a, **k))

    def wrapper(self, old_form: Callable, name: str, today: Callable) -> Callable:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if not self.applies_to(sys._getframe(1), name):
                return today(*args, **kwargs)
            try:
                result = old_form(today, *args, **kwargs)
            except TypeError:
                if _takes(old_form, today, args, kwargs):
                    raise
                result = UNCHANGED
            if result is UNCHANGED:
                return today(*args, **kwargs)
            self.record()
            return result

        return wrapper

    def _rescuer(self, old_form: Callable, name: str, today: Callable) -> Callable:
        def rescuer(*args: Any, **kwargs: Any) -> Any:
            try:
                return today(*args, **kwargs)
            except (TypeError, ValueError, OverflowError):
                is_ours = self.applies_to(sys._getframe(1), name)
                if not is_ours or not _takes(old_form, today, args, kwargs):
                    raise
                if (result := old_form(today, *args, **kwargs)) is UNCHANGED:
                    raise
            self.record()
            return result

        return rescuer


def wrapping(old_form: Callable) -> Callable[[Patcher], None]:
    """Makes a patch's replacement of a function that `Patcher.wrap` takes."""
    return lambda patcher: patcher.wrap(old_form)


def rescuing(old_form: Callable) -> Callable[[Patcher], None]:
    """The same for `Patcher.rescue`."""
    return lambda patcher: patcher.rescue(old_form)


def converting(convert: Callable[[Any], Any]) -> Callable[[Patcher], None]:
    """Repeats a refused call with `convert` applied to each argument, if that changes any."""

    def retry(today: Callable, /, *args: Any, **kwargs: Any) -> Any:
        if all(convert(value) is value for value in (*args, *kwargs.values())):
            return UNCHANGED
        return today(*map(convert, args), **{key: convert(value) for key, value in kwargs.items()})

    return rescuing(retry)


def replacing(old_form: Callable) -> Callable[[Patcher], None]:
    """The same for `Patcher.replace`. The function gets the patcher as its first argument."""
    return lambda patcher: patcher.replace(functools.partial(old_form, patcher))


def _discard(owner: Any, name: str) -> None:
    if name in vars(owner):
        delattr(owner, name)


def _name_of(target: Target) -> str:
    return target.rpartition(".")[2] if isinstance(target, str) else target[1]


def _places(target: Target) -> list[tuple[Any, str]]:
    if not isinstance(target, str):
        return [target]
    owner, _, name = target.rpartition(".")
    if owner == "jax.Array":  # whose methods are those of arrays and of tracers
        from .._jax import ArrayImpl, Tracer

        return [(ArrayImpl, name), (Tracer, name)]
    return [(sys.modules.get(owner) or resolve(owner), name)]


def current(owner: Any, name: str) -> Any:
    """The function that is there now, without a warning if it is deprecated; None if none is."""
    if not isinstance(owner, ModuleType):
        found = getattr(owner, name, None)
        if found is None and "__getattr__" in vars(owner):  # as tracers find some methods
            return lambda self, *args, **kwargs: self.__getattr__(name)(*args, **kwargs)
        return found
    if name not in vars(owner) and owner.__name__.startswith(("jax", "optax")):
        from .._jax import deprecated_names

        return deprecated_names(owner).get(name)
    return vars(owner).get(name)


class _NotBinding(functools.partial):
    """Takes the place of a builtin, a bound method or a callable object. Like those, and unlike a
    function, it gets no `self` when it is kept as an attribute of a class."""

    pickled_as: Any

    def __get__(self, instance: object, owner: type | None = None) -> "_NotBinding":
        return self

    def __reduce__(self) -> Any:
        return self.pickled_as


def _disguised(new: Any, today: Any, owner: Any, name: str) -> Any:
    is_named = isinstance(owner, ModuleType | type)
    if not isinstance(owner, type) and type("Holder", (), {"kept": today})().kept is today:
        new = _NotBinding(new)
        new.pickled_as = name if is_named else (getattr, (owner, name))
    functools.update_wrapper(new, today, updated=())
    with suppress(TypeError, ValueError):  # `inspect.getfullargspec` ignores `__wrapped__`
        new.__signature__ = inspect.signature(today)
    for member in _MEMBERS:
        if hasattr(today, member):
            setattr(new, member, getattr(today, member))
    # `pickle` stores a function as these two names.
    if isinstance(owner, type):
        new.__module__, new.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    elif is_named:
        new.__module__, new.__qualname__ = owner.__name__, name
    return staticmethod(new) if name == "__new__" else new


def _takes(old_form: Callable, today: Callable, args: tuple, kwargs: dict) -> bool:
    """Whether the call fits the old form. If not, it is a new kind of call, or a wrong one."""
    try:
        inspect.signature(old_form).bind(today, *args, **kwargs)
    except TypeError:
        return False
    return True
