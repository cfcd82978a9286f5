"""One call of a mapped function, as a map sees it when it builds a program."""

import inspect
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
from jax.extend.core import ClosedJaxpr
from jax.sharding import Mesh
from jax.tree_util import PyTreeDef

from ... import _jax
from ..arrays import GlobalDeviceArray
from ..lowering.constants import surface_constants
from ..lowering.jaxprs import struct
from ..lowering.stage2_analyse.tracing import Scope, trace
from ..resources import ResourceEnv, native_mesh
from .trees import leaf_paths

Slot = int | str


class Arguments(NamedTuple):
    """A call's arguments. A slot is a position or a keyword."""

    dynamic: tuple[Any, ...]
    #: The slot of each dynamic argument; None if they are simply all the positional ones.
    slots: tuple[Slot, ...] | None = None
    #: Slot, type and value. The type tells 1 from True and 1.0.
    static: tuple[tuple[Slot, type, Any], ...] = ()

    @classmethod
    def of(
        cls, args: tuple[Any, ...], kwargs: dict[str, Any], static: Iterable[Slot] = ()
    ) -> "Arguments":
        if not kwargs and not static:
            return cls(args)
        static = with_positions_from_start(static, len(args))
        given: dict[Slot, Any] = dict([*enumerate(args), *sorted(kwargs.items())])
        slots = tuple(slot for slot in given if slot not in static)
        fixed = tuple((slot, type(x), x) for slot, x in given.items() if slot in static)
        return cls(tuple(given[slot] for slot in slots), slots, fixed)

    @property
    def dynamic_slots(self) -> Sequence[Slot]:
        return range(len(self.dynamic)) if self.slots is None else self.slots

    @property
    def positional_count(self) -> int:
        slots = [*self.dynamic_slots, *(slot for slot, _, _ in self.static)]
        return len([slot for slot in slots if isinstance(slot, int)])

    def with_unhashable_by_identity(self) -> "Arguments":
        static = [(s, kind, x if _can_hash(x) else _ByIdentity(x)) for s, kind, x in self.static]
        return self._replace(static=tuple(static))

    def static_values(self) -> dict[Slot, Any]:
        return {s: x.value if isinstance(x, _ByIdentity) else x for s, _, x in self.static}


@dataclass(frozen=True, eq=False)
class _ByIdentity:
    value: Any

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.value is self.value


def _can_hash(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


class _Unhashable(ValueError, TypeError):
    pass


def require_hashable(title: str, arguments: Arguments) -> None:
    for slot, kind, value in arguments.static:
        if not _can_hash(value):
            raise _Unhashable(
                f"{title}: the static argument {slot!r} is an unhashable {kind.__name__}. "
                "Pass a tuple or a frozen dataclass, or do not make it static."
            )


def with_positions_from_start(slots: Iterable[Slot], count: int) -> set[Slot]:
    return {slot + count if isinstance(slot, int) and slot < 0 else slot for slot in slots}


def positions(argnums: Any, parameter: str) -> tuple[int, ...]:
    """An argument number, or several, or None, as a tuple."""
    if argnums is None:
        return ()
    try:
        return tuple(map(operator.index, argnums if isinstance(argnums, Iterable) else [argnums]))
    except TypeError:
        raise TypeError(
            f"{parameter} takes an integer or a sequence of integers, but got {argnums!r}."
        ) from None


def parameters(fun: Callable[..., Any]) -> list[str]:
    """The names of the parameters that can be passed by position."""
    try:
        declared = inspect.signature(fun).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in declared if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def function_name(fun: Any) -> str:
    return getattr(fun, "__name__", None) or function_name(getattr(fun, "func", type(fun)))


def title_of(kind: str, fun: Any) -> str:
    return f"{kind}({function_name(fun)})"


class TracedBody(NamedTuple):
    jaxpr: ClosedJaxpr
    out_tree: PyTreeDef
    #: The maps around it, its own included.
    scopes: tuple[Scope, ...]


@dataclass
class Call:
    title: str
    fun: Callable[..., Any]
    arguments: Arguments
    env: ResourceEnv
    scopes: tuple[Scope, ...]

    def __post_init__(self) -> None:
        self.given, self.tree = jax.tree.flatten(self.arguments.dynamic)
        self.leaves = [x.array if isinstance(x, GlobalDeviceArray) else x for x in self.given]
        self.at_top_level = _jax.at_top_level()
        #: The kinds of the transforms around it.
        self.traces = () if self.at_top_level else _jax.enclosing_traces()
        #: What earlier calls traced, where the old release would have used that again.
        self.earlier_bodies: dict[Any, TracedBody] = {}
        #: Which leaves are this process's slice of a value; None where shapes are global.
        self.host_local: tuple[bool, ...] | None = None

    @cached_property
    def mesh(self) -> Mesh | None:
        return native_mesh(self.env.physical_mesh)

    @property
    def function_name(self) -> str:
        return function_name(self.fun)

    @property
    def is_in_named_map(self) -> bool:
        return any(scope.is_named for scope in self.scopes)

    @property
    def is_plain(self) -> bool:
        """Whether it runs in one process, and in no other scope."""
        spans_hosts = self.host_local or (self.mesh is not None and self.mesh.is_multi_process)
        return not self.scopes and not spans_hosts

    def types(self) -> tuple[tuple[Any, ...], ...]:
        """Each leaf's shape, dtype and weakness."""
        try:
            return tuple(map(_TYPE, map(_aval, self.leaves)))
        except TypeError:
            leaf = next(i for i, x in enumerate(self.leaves) if not _is_array(x))
            raise TypeError(
                f"{self.title} takes arrays and pytrees of them, but {self.path(leaf)} is of type "
                f"{type(self.leaves[leaf]).__name__}. Close over it, or bind it with "
                "functools.partial."
            ) from None

    def avals(self) -> list[jax.ShapeDtypeStruct]:
        return [struct(_aval(x)) for x in self.leaves]

    def with_values(self, dynamic: tuple[Any, ...]) -> "Call":
        call = replace(self, arguments=self.arguments._replace(dynamic=dynamic))
        call.host_local = self.host_local
        return call

    def without_values(self) -> "Call":
        """The same call with abstract arguments, which keeps no array alive."""
        return self.with_values(self.tree.unflatten(self.avals()))

    def donated_leaves(self, donated: Sequence[Slot]) -> list[bool]:
        slots = with_positions_from_start(donated, self.arguments.positional_count)
        pairs = zip(self.arguments.dynamic_slots, self.tree.children())
        return [slot in slots for slot, child in pairs for _ in range(child.num_leaves)]

    def path(self, leaf: int) -> str:
        """Such as `args[0]['w'] (state['w'])`."""
        first, *rest = self._paths[leaf]
        slot, within = self.arguments.dynamic_slots[first.idx], jax.tree_util.keystr(tuple(rest))
        if isinstance(slot, str):
            return f"kwargs[{slot!r}]{within}"
        names = parameters(self.fun)
        by_name = f" ({names[slot]}{within})" if slot < len(names) else ""
        return f"args[{slot}]{within}{by_name}"

    def trace(self, avals: Sequence[Any], scope: Scope) -> TracedBody:
        """Trace the user's function inside `scope`.

        An earlier trace wins, as it did. But if the function has now closed over a traced value,
        that one would silently lose its gradient or its batch.
        """
        scopes = (*self.scopes, scope)
        jaxpr, out_tree = trace(self.of_leaves(), avals, scopes)
        traced = TracedBody(surface_constants(jaxpr, scopes), out_tree, scopes)
        if any(isinstance(const, _jax.Tracer) for const in traced.jaxpr.consts):
            return traced
        named = tuple(each for each in scopes if each.is_named)
        return self.earlier_bodies.setdefault((named, scope), traced)

    def of_leaves(self) -> Callable[..., Any]:
        """The user's function, of the leaves."""

        def of_leaves(*leaves: Any) -> Any:
            given: dict[Any, Any] = dict(
                zip(self.arguments.dynamic_slots, self.tree.unflatten(leaves))
            )
            given.update(self.arguments.static_values())
            args = [given.pop(at) for at in range(self.arguments.positional_count)]
            return self.fun(*args, **given)

        of_leaves.__name__ = self.function_name
        return of_leaves

    def require_same_mesh(self) -> None:
        outer = self.scopes[-1] if self.scopes else None
        if outer and outer.entered and outer.entered != self.mesh:
            raise RuntimeError(
                f"{self.title} is called under a different mesh than the {outer.kind} around it, "
                "but a compiled computation runs on one mesh. Enter the mesh outside both."
            )

    @cached_property
    def _paths(self) -> list[tuple[Any, ...]]:
        return leaf_paths(self.tree)


_TYPE = operator.attrgetter("shape", "dtype", "weak_type")


def _aval(x: Any) -> Any:
    return x.aval if type(x) is _jax.ArrayImpl else _jax.abstractify(x)


def _is_array(x: Any) -> bool:
    try:
        return bool(_aval(x))
    except TypeError:
        return False
