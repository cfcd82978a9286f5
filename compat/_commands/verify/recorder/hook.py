"""Hands a program watched versions of JAX's maps, transforms and loops."""

from __future__ import annotations

import functools
import operator
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from types import MethodType, ModuleType
from typing import Any

from .links import as_original

MAPS = ("xmap", "soft_pmap", "pjit", "pmap", "shard_map")
GRADIENTS = ("grad", "value_and_grad", "jacrev", "jacobian", "hessian", "vjp")
#: A map under a transform sees no numbers, so the transform's call is recorded in its place.
TRANSFORMS = (*GRADIENTS, "jacfwd", "vmap", "jvp", "linearize")
#: These make and call at once. The first two return a linear function beside the result.
LINEARIZING = ("vjp", "linearize")
_AT_ONCE = (*LINEARIZING, "jvp")
_IN_JAX = ("jit", "pmap", "soft_pmap", *TRANSFORMS)
MAKERS = (
    *(f"{module}.{name}" for module in ("jax", "jax.api") for name in _IN_JAX),
    "jax.experimental.maps.xmap",
    "jax.experimental.maps.soft_pmap",
    "jax.experimental.pjit.pjit",
    "jax.experimental.shard_map.shard_map",
)
#: These take a body and run it at once.
LOOPS = ("scan", "while_loop", "fori_loop", "cond", "switch", "map")
LOOP_MAKERS = tuple(f"jax.lax.{name}" for name in LOOPS)
#: Each takes a Python function first, which a compiled program then calls.
CALLBACKS = (
    "jax.pure_callback",
    "jax.debug.callback",
    "jax.experimental.io_callback",
    "jax.experimental.host_callback.call",
    "jax.experimental.host_callback.id_tap",
)
#: The package around this one. It is empty in the recorder's single file.
_VERIFY = __name__.rpartition(".recorder.")[0]


def _is_machinery(frame: Any) -> bool:
    name = str(frame.f_globals.get("__name__"))
    is_ours = name.partition(".")[0] in ("jax", "jaxlib", "_jax_compat")
    return is_ours or name.startswith(f"{_VERIFY}.") or frame.f_globals is globals()


def _is_library(frame: Any) -> bool:
    file = frame.f_code.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file
    return is_installed or file.startswith((os.path.dirname(os.__file__), "<frozen"))


def _outer_frames() -> Iterator[Any]:
    frame: Any = sys._getframe(1)
    while frame:
        if not _is_machinery(frame):
            yield frame
        frame = frame.f_back


def site(outside: Collection[str] = ()) -> str:
    """The innermost line of the program itself that is running, or else of a library. The modules
    named by `outside` do not count."""
    frames = [each for each in _outer_frames() if each.f_globals.get("__name__") not in outside]
    frames = frames or [sys._getframe()]
    frame = next((frame for frame in frames if not _is_library(frame)), frames[0])
    file = frame.f_code.co_filename.replace(os.getcwd() + os.sep, "", 1)
    return f"{as_original(file)}:{frame.f_lineno}"


class Made:
    """A function that a map or a transform has returned."""

    def __init__(self, kind: str, body: Any) -> None:
        while isinstance(body, functools.partial):
            body = body.func
        self.kind, self.body = kind, body
        self.name = str(getattr(body, "__name__", type(body).__name__))
        self.site = site()
        self.by_library = _is_library(next(_outer_frames(), sys._getframe()))
        #: What its body was seen to use. Only the calls that trace it show that.
        self.uses: dict[tuple[str, str, str | None], None] = {}


class _Watched:
    """Passes for a function in every way, but hands its calls to another."""

    __slots__ = ("__weakref__", "_call", "_real")

    def __init__(self, real: Any, call: Callable[..., Any]) -> None:
        object.__setattr__(self, "_real", real)
        object.__setattr__(self, "_call", call)

    def __call__(*args: Any, **kwargs: Any) -> Any:  # the function may have a keyword `self`
        return args[0]._call(args[0]._real, args[1:], kwargs)

    def __getattribute__(self, name: str) -> Any:
        if name in ("_call", "_real", "__call__", "__reduce_ex__"):
            return object.__getattribute__(self, name)
        value = getattr(self._real, name)
        return _watch_compiled(value, self._call) if name in ("lower", "compile") else value

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._real, name, value)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        binds = instance is not None and hasattr(type(self._real), "__get__")
        return MethodType(self, instance) if binds else self

    def __eq__(self, other: object) -> bool:
        return self._real is (other._real if type(other) is _Watched else other)

    def __hash__(self) -> int:
        return hash(self._real)

    def __reduce_ex__(self, protocol: Any) -> Any:
        name = getattr(self, "__qualname__", "")
        is_a_global = getattr(sys.modules.get(self.__module__), name, None) is self
        if is_a_global:  # as after `@jax.jit`; pickle then stores only the name
            return name
        # It has to load as the real function, also without this file: as `[real][0]`.
        return operator.getitem, ([self._real], 0)


def _watch_compiled(step: Any, call: Callable[..., Any]) -> Any:
    """`lower` leads to `compile`, and that to a function whose calls count too."""

    def run_step(real: Any, args: Any, kwargs: Any) -> Any:
        return _Watched(real(*args, **kwargs), call)

    return _Watched(step, run_step)


class Hook:
    """Hands a program watched makers, such as `jax.pmap`, as it looks them up.

    It changes the class of their modules and none of their contents, so JAX itself, and whatever
    else patches JAX, still sees the real ones. It imports no JAX.
    """

    def __init__(
        self,
        observer: Any,
        makers: Sequence[str],
        noted: Sequence[str] = (),
        callbacks: Sequence[str] = (),
        on_import: Callable[[str], None] = lambda module: None,
    ) -> None:
        """The observer is like an `Observer`. Its `call` makes each call of what the `makers`
        return, its `note` hears of each call of the `noted` functions, and its `call_back` makes
        each call of a function that was given to one of the `callbacks`."""
        self._observer = observer
        self._calls = {path: functools.partial(self._note, path) for path in noted}
        for path in makers:
            kind = path.rpartition(".")[2]
            self._calls[path] = functools.partial(self._loop if kind in LOOPS else self._make, kind)
        for path in callbacks:
            self._calls[path] = functools.partial(self._register, path)
        self._noted, self._on_import = noted, on_import
        self._modules = {path.rpartition(".")[0] for path in self._calls}
        self._watched: dict[str, Any] = {}

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name in self._modules & sys.modules.keys():
            self._watch_module(sys.modules[name])

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if name in self._modules else []
        spec = next(filter(None, (finder.find_spec(name, path) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._watch_module)  # type: ignore[assignment]
        return spec

    def _watch_module(self, module: ModuleType, name: str | None = None) -> None:
        prefix, watch = f"{name or module.__name__}.", self._watch

        class Watching(type(module)):  # type: ignore[misc]
            def __getattribute__(self, name: str) -> Any:
                return watch(prefix + name, super().__getattribute__(name))

        module.__class__ = Watching
        self._on_import(prefix[:-1])

    def _watch(self, path: str, real: Any) -> Any:
        if path not in self._calls or _is_machinery(sys._getframe(2)):
            return real
        if isinstance(real, (_Watched, type)) or not callable(real):
            return real
        if self._watched.get(path) != real:
            self._watched[path] = _Watched(real, self._calls[path])
        return self._watched[path]

    def _note(self, path: str, real: Any, args: Any, kwargs: Any) -> Any:
        self._observer.note(path)
        return real(*args, **kwargs)

    def _register(self, path: str, real: Any, args: Any, kwargs: Any) -> Any:
        if not (args and callable(args[0])):
            return real(*args, **kwargs)
        callback = _Watched(args[0], functools.partial(self._observer.call_back, path))
        return real(callback, *args[1:], **kwargs)

    def _loop(self, kind: str, real: Any, args: Any, kwargs: Any) -> Any:
        if f"jax.lax.{kind}" in self._noted:
            self._observer.note(f"jax.lax.{kind}")
        bodies = [each for each in (*args, *kwargs.values()) if callable(each)]
        return self._observer.call(Made(kind, bodies[-1] if bodies else args), real, args, kwargs)

    def _make(self, kind: str, maker: Any, args: Any, kwargs: Any) -> Any:
        body = args[0] if args else kwargs.get("fun", kwargs.get("f"))
        call = functools.partial(self._observer.call, Made(kind, body))
        if kind in _AT_ONCE and args:
            return call(functools.partial(maker, body), args[1:], kwargs)
        result = maker(*args, **kwargs)
        return _Watched(result, call) if body and callable(result) else result


class _Loader:
    def __init__(self, loader: Any, on_load: Callable[..., None]) -> None:
        self._loader, self._on_load = loader, on_load

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._on_load(sys.modules[name], name)
