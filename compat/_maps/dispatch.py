"""The callable that each map returns: finds or builds the program for a call, and runs it."""

import functools
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Protocol, cast

import jax

from .. import _seam
from .._arrays import GlobalDeviceArray
from .._errors import VaryingResultWarning
from .._lowering.tracing import Scope, enclosing, inside
from .._resources import ResourceEnv, entering, native_mesh, thread_resources
from .._settings import settings
from . import donation, hosts, placement
from .executable import Executable
from .explain import Explanation, explain
from .lowered import Lowered
from .program import Definition
from .request import Request, title_of
from .shortcuts import OtherSignature, Shortcut

_Programs = weakref.WeakKeyDictionary[_seam.TraceContext, dict[Any, Executable]]

#: Old code often maps the same function anew at each step, and old JAX compiled it only once.
_shared: weakref.WeakKeyDictionary[Any, dict[Definition, _Programs]] = weakref.WeakKeyDictionary()


class Mapped(Protocol):
    """A mapped function."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def lower(self, *args: Any, **kwargs: Any) -> Lowered:
        """Lower it for these arguments, which may be ShapeDtypeStructs."""

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        """Describe how a call with these arguments would be laid out, without running it."""

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        """The shapes and dtypes of the results."""

    def clear_cache(self) -> None:
        """Forget what was traced and compiled."""


def make_mapped(fun: Callable[..., Any], definition: Definition) -> Mapped:
    dispatcher = _Dispatcher(fun, definition)
    at_top_level = _seam.at_top_level

    @functools.wraps(fun, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if (shortcut := dispatcher.shortcut) and not kwargs:
            call, env = shortcut
            if thread_resources.assigned == env and at_top_level() and not settings.output_gda:
                try:
                    return call(*args)
                except (OtherSignature, TypeError, ValueError, RuntimeError) as error:
                    if _failed_while_running(error):
                        raise
                    dispatcher.shortcut = None
        return dispatcher.call(args, kwargs)

    for method in ("lower", "explain", "eval_shape", "clear_cache"):
        setattr(mapped, method, getattr(dispatcher, method))
    return cast(Mapped, mapped)


def _failed_while_running(error: Exception) -> bool:
    """Such a call may have had side effects, and must not be made again."""
    return isinstance(error, jax.errors.JaxRuntimeError) and "INVALID_ARGUMENT" not in str(error)


class _Dispatcher:
    def __init__(self, fun: Callable[..., Any], definition: Definition) -> None:
        self.title = title_of(definition.kind, fun)
        #: That of the last calls, and their environment.
        self.shortcut: tuple[Shortcut, ResourceEnv] | None = None
        self._fun, self._definition = fun, definition
        self._previous: Executable | None = None
        self._has_warned = False
        try:
            self._programs = _shared.setdefault(fun, {}).setdefault(definition, _Programs())
        except TypeError:  # an unhashable callable
            self._programs = _Programs()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._fun, self._definition)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if jax.config.jax_disable_jit:  # the old maps compiled regardless
            with jax.disable_jit(False):
                return self.call(args, kwargs)
        ambient = _seam.ambient_mesh()
        if ambient is None:
            return self._call(args, kwargs)
        explicit = ambient if _seam.has_explicit_axes(ambient) else None
        result = _without_ambient_mesh(self._call, args, kwargs, explicit)
        if explicit is None or not _seam.at_top_level():
            return result
        return jax.tree.map(lambda x: placement.onto_explicit_mesh(x, ambient), result)

    def lower(self, *args: Any, **kwargs: Any) -> Lowered:
        kwargs.pop("_global_avals", None)
        return _without_ambient_mesh(lambda: Lowered(*self._prepare(args, kwargs)))

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        return _without_ambient_mesh(lambda: explain(*self._prepare(args, kwargs)))

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        program = _without_ambient_mesh(self._prepare, args, kwargs)[1].program
        return program.out_tree.unflatten(program.out_avals)

    def clear_cache(self) -> None:
        self._programs.clear()
        self.shortcut = self._previous = None

    def _call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], explicit_mesh: Any = None
    ) -> Any:
        request, executable = self._prepare(args, kwargs)
        if executable.program.warning and not self._has_warned:
            warnings.warn(executable.program.warning, VaryingResultWarning, stacklevel=4)
            self._has_warned = True
        donation.raise_if_gone(request)
        if not request.at_top_level:
            return executable.run_traced(request.leaves, explicit_mesh)
        result, shortcut = executable.run(request)
        if settings.output_gda or request.host_local is not None:
            return hosts.deliver(result, request)
        # Calls that alternate between signatures would miss the shortcut every time.
        if shortcut and self._previous in (None, executable) and self._suits_shortcut(request):
            self.shortcut = shortcut, thread_resources.assigned
        self._previous = executable
        return result

    def _suits_shortcut(self, request: Request) -> bool:
        return (
            request.arguments.slots is None
            and not request.scopes
            and not self._definition.spans_hosts(request)
            and self._definition.key(request) is None
            and not any(isinstance(x, GlobalDeviceArray) for x in request.given)
        )

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Request, Executable]:
        definition = self._definition
        arguments = definition.split(self.title, args, kwargs)
        env, scopes, at_top_level = thread_resources.env, enclosing.scopes, _seam.at_top_level()
        request = Request(self.title, self._fun, arguments, env, scopes, at_top_level)
        if at_top_level and definition.spans_hosts(request):
            request.host_local = hosts.host_local_leaves(request)
        key = (
            (request.tree, arguments.slots, arguments.static, request.types()),
            (env, scopes, at_top_level, request.host_local, definition.key(request)),
        )
        programs = self._programs.setdefault(_seam.trace_context(), {})
        if (executable := programs.get(key)) is None:
            executable = Executable(definition.build(request), request, definition.donated)
            if not executable.program.constants.are_traced:
                programs[key] = executable
        return request, executable


def _without_ambient_mesh(function: Callable[..., Any], *args: Any) -> Any:
    """Trade `jax.set_mesh`, which would enter the type of every value, for the old kind of mesh."""
    ambient = _seam.ambient_mesh()
    if ambient is None:
        return function(*args)
    env = thread_resources.env
    env = env._replace(physical_mesh=native_mesh(env.physical_mesh) or env.physical_mesh)
    scopes = (*enclosing.scopes, Scope("set_mesh", native_mesh(ambient)))
    with _seam.no_ambient_mesh(), entering(env), inside(scopes):
        return function(*args)
