"""The callable that each map returns.

Every call goes down one pipeline:

1. `_Dispatcher._prepare` describes it as a `Call`, and finds or builds its `Executable`.
2. `Executable.run` places the arguments, runs the compiled program and delivers the results.
   Under a transform, `Executable.run_traced` does instead.

There is one fast path. If step 2 had nothing to move, it leaves a `FastPath` behind. A later call
that is like that one in every respect goes straight to the compiled program, and any other call
goes down the pipeline.
"""

import functools
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast

import jax

from ... import _jax
from ..._errors import VaryingResultWarning
from ..._settings import JAX_ARRAY_FROM, settings
from ..arrays.results import marked
from ..lowering.stage2_analyse.tracing import Scope, enclosing, inside
from ..resources import entering, native_mesh, thread_resources
from . import donation, measuring, placement
from .call import Call, TracedBody, function_name, title_of
from .call_plan import CallPlan, Site
from .codegen.obstacles import require_plain
from .codegen.ports import Port, port_of
from .executable import Executable
from .explain import Explanation, explain
from .fast_path import MISS, FastPath, after_splitting
from .lowered import Lowered
from .program import Definition


class Mapped(Protocol):
    """A mapped function."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def lower(self, *args: Any, **kwargs: Any) -> Lowered:
        """Lower it for these arguments, which may be ShapeDtypeStructs."""

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        """Describe how a call with these arguments would be laid out, without running it."""

    def port(self, *args: Any, **kwargs: Any) -> str:
        """The source of a function that takes the body, and returns this map in plain JAX."""

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        """The shapes and dtypes of the results."""

    def clear_cache(self) -> None:
        """Forget what was traced and compiled."""


def make_mapped(fun: Callable[..., Any], definition: Definition) -> Mapped:
    dispatcher = _Dispatcher(fun, definition, Site.here())
    marks_results = definition.marks_results

    @functools.wraps(fun, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        fast_path = dispatcher.fast_path
        result = fast_path(args, kwargs) if fast_path else MISS
        if result is MISS:
            result = dispatcher.call(args, kwargs)
        if marks_results and settings.is_before(JAX_ARRAY_FROM):
            return marked(result)
        return result

    for method in ("lower", "explain", "port", "eval_shape", "clear_cache"):
        setattr(mapped, method, getattr(dispatcher, method))
    return cast(Mapped, mapped)


@dataclass
class _Cache:
    """What one function and definition have made under one state of JAX's options."""

    executables: dict[Any, Executable] = field(default_factory=dict)
    bodies: dict[Any, dict[Any, TracedBody]] = field(default_factory=dict)


_Caches = weakref.WeakKeyDictionary[_jax.TraceContext, _Cache]

#: Old code often maps the same function anew at each step, and old JAX compiled it only once.
_shared: weakref.WeakKeyDictionary[Any, dict[Definition, _Caches]] = weakref.WeakKeyDictionary()


class _Dispatcher:
    def __init__(self, fun: Callable[..., Any], definition: Definition, made_at: Site) -> None:
        self.fast_path: FastPath | None = None
        self.fun, self._definition, self.made_at = fun, definition, made_at
        self.title = title_of(definition.kind, fun)
        self._has_warned = False
        try:
            self._caches = _shared.setdefault(fun, {}).setdefault(definition, _Caches())
        except TypeError:  # an unhashable callable
            self._caches = _Caches()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fun, self._definition, self.made_at)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if jax.config.jax_disable_jit:  # the old maps compiled regardless
            with jax.disable_jit(False):
                return self.call(args, kwargs)
        ambient = _jax.ambient_mesh()
        if ambient is None:
            return self._call(args, kwargs)
        explicit = ambient if _jax.has_explicit_axes(ambient) else None
        result = _without_ambient_mesh(self._call, args, kwargs, explicit)
        if explicit is None or not _jax.at_top_level():
            return result
        return jax.tree.map(lambda x: placement.onto_explicit_mesh(x, ambient), result)

    def lower(self, *args: Any, **kwargs: Any) -> Lowered:
        kwargs.pop("_global_avals", None)
        return _without_ambient_mesh(lambda: Lowered(*self._prepare(args, kwargs)))

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        def describe() -> Explanation:
            call, executable = self._prepare(args, kwargs)
            return explain(self._with_sites(executable.plan), call, executable)

        return _without_ambient_mesh(describe)

    def port(self, *args: Any, **kwargs: Any) -> str:
        call, executable = _without_ambient_mesh(self._prepare, args, kwargs)
        port = self.write_port()
        source = port.standing_alone()

        def trace_port() -> None:
            exec(source, namespace := dict[str, Any]())
            ported = replace(call, fun=namespace[port.name](self.fun))
            _without_ambient_mesh(jax.eval_shape, ported.of_leaves(), *call.avals())

        if executable.plan.names and not call.host_local:
            require_plain(self.title, executable.program.as_named_map(), trace_port)
        return source

    def write_port(self) -> Port:
        mesh = native_mesh(thread_resources.env.physical_mesh)
        return port_of(self._definition.kind, function_name(self.fun), self._definition, mesh)

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        results = _without_ambient_mesh(self._prepare, args, kwargs)[1].plan.results
        return results.tree.unflatten(results.avals)

    def clear_cache(self) -> None:
        self._caches.clear()
        self.fast_path = None

    def _call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], explicit_mesh: Any = None
    ) -> Any:
        if settings.call_listener:
            settings.call_listener(self, args, kwargs)
        call, executable = self._prepare(args, kwargs)
        if executable.plan.warning and not self._has_warned:
            warnings.warn(executable.plan.warning, VaryingResultWarning, stacklevel=4)
            self._has_warned = True
        donation.raise_if_gone(call)
        if not call.at_top_level:
            return executable.run_traced(call, explicit_mesh)
        result, self.fast_path = executable.run(call)
        if self.fast_path and call.arguments.slots is not None:
            split = functools.partial(self._definition.split, self.title)
            self.fast_path = after_splitting(self.fast_path, split, call.arguments)
        return result

    def _with_sites(self, plan: CallPlan) -> CallPlan:
        return replace(plan, made_at=self.made_at, called_at=Site.here())

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Call, Executable]:
        definition = self._definition
        arguments = definition.split(self.title, args, kwargs)
        call = Call(self.title, self.fun, arguments, thread_resources.env, enclosing.scopes)
        call.host_local = definition.host_local_leaves(call)
        signature = call.tree, arguments.slots, arguments.static, call.types()
        if definition.is_traced_at_every_call(call):
            return call, Executable(definition.build(call))

        cache = self._caches.setdefault(_jax.trace_context(), _Cache())
        body_key = signature, call.env, call.host_local, definition.traced_once_for(call)
        key = body_key, call.scopes, frozenset(call.traces), definition.key(call)
        executable, mesh = cache.executables.get(key), definition.mesh_identity(call)
        if executable is None or executable.mesh_identity is not mesh:
            if mesh is None:
                call.earlier_bodies = cache.bodies.setdefault(body_key, {})
            program, earlier = definition.build(call), executable
            if earlier:
                executable = Executable(measuring.as_measured(program, earlier), mesh, earlier)
            else:
                executable = measuring.fastest(Executable(program, mesh), call)
            if not executable.program.constants.are_traced:
                cache.executables[key] = executable
        return call, executable


def _without_ambient_mesh(function: Callable[..., Any], *args: Any) -> Any:
    """Trade `jax.set_mesh`, which would enter the type of every value, for the old kind of mesh."""
    ambient = _jax.ambient_mesh()
    if ambient is None:
        return function(*args)
    env = thread_resources.env
    env = env._replace(physical_mesh=native_mesh(env.physical_mesh) or env.physical_mesh)
    scopes = (*enclosing.scopes, Scope("set_mesh", native_mesh(ambient)))
    with _jax.no_ambient_mesh(), entering(env), inside(scopes):
        return function(*args)
