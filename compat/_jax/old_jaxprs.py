"""Jaxprs as old interpreters expect to read them, build them and bind their equations."""

import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Primitive
from jax.extend.linear_util import WrappedFun
from packaging.version import Version

from .._settings import settings
from . import primitive_params
from .equations import MapName, bind_arguments
from .open_jaxprs import ARE_MERGED, ClosedJaxpr, closed, known_class, opened
from .private import find, lookup
from .release import JAX

jit_p: Any = find("pjit:jit_p") or find("pjit:pjit_p")
Var: Any = find("core:Var")
with_constants_as_inputs = lookup("interpreters.partial_eval:convert_constvars_jaxpr", "old calls")
#: Where JAX hashes the parameters of each primitive that it traces.
CACHED_ABSTRACT_EVAL = find("interpreters:partial_eval"), "_cached_abstract_eval"
#: Where it linearizes a primitive that has only a JVP rule.
LINEARIZE_BY_JVP = find("interpreters:ad"), "fallback_linearize_rule"
JVPTracer = find("interpreters.ad:JVPTracer")
#: The class of reverse mode's tracers. It has the same members, and JAX tells tracers apart by tag.
REVERSE_TRACER = find("interpreters:ad"), "LinearizeTracer"
#: Where it applies a JVP rule.
APPLY_JVP = find("interpreters.ad:JVPTrace"), "process_primitive"
#: The private one, which libraries took too, demands a name for error messages.
WRAP_INIT = find("linear_util"), "wrap_init"

#: Which class the jaxprs among a primitive's parameters had. Any other's stay as they are.
_CLASS_HELD: dict[str, Callable] = {
    **dict.fromkeys(["checkpoint", "remat2", "shard_map", "call"], opened),
    **dict.fromkeys(["scan", "while", "cond", "jit", "closed_call"], closed),
    **dict.fromkeys(["custom_jvp_call", "custom_vjp_call"], closed),
}
#: Before these releases, a jaxpr held a primitive of another name in the place of each of these.
_CALLED_JAXPR_BEFORE = {"custom_jvp_call": Version("0.3.17"), "custom_vjp_call": Version("0.6.1")}


class Reader(NamedTuple):
    """The code that a jaxpr is restated for."""

    #: Whether a frame is that code's.
    owns: Callable[[FrameType], bool]
    #: Called when it sees something that today's JAX would not have shown it.
    on_effect: Callable[[], None]


class _OldParams(dict):
    """Holds today's parameters. Old code finds those of its release, and any lost one by name."""

    def __init__(self, eqn: Any, params: dict, reader: Reader) -> None:
        super().__init__(params)
        self._primitive, self._reader = eqn.primitive, reader
        self._shapes = primitive_params.shapes_of(eqn.invars)

    def _seen_by(self, asking: FrameType) -> dict:
        today = dict(super().items())
        if not self._reader.owns(asking):
            return today
        old = primitive_params.as_before(self._primitive, today, self._shapes)
        if old.keys() != today.keys():
            self._reader.on_effect()
        return old

    def _lost(self) -> dict:
        return primitive_params.lost(self._primitive, self, self._shapes)

    def __missing__(self, key: str) -> Any:
        value = self._lost()[key]
        self._reader.on_effect()
        return value

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._seen_by(sys._getframe(1))

    def get(self, key: Any, default: Any = None) -> Any:
        is_there = super().__contains__(key) or key in self._seen_by(sys._getframe(1))
        return self[key] if is_there else default

    def keys(self) -> Any:
        return self._seen_by(sys._getframe(1)).keys()

    def values(self) -> Any:
        return self._seen_by(sys._getframe(1)).values()

    def items(self) -> Any:
        return self._seen_by(sys._getframe(1)).items()

    def copy(self) -> dict:
        return self._seen_by(sys._getframe(1))

    def __iter__(self) -> Iterator:
        return iter(self._seen_by(sys._getframe(1)))

    def __len__(self) -> int:
        return len(self._seen_by(sys._getframe(1)))


def restate_params(eqn: Any, reader: Reader) -> None:
    """For an equation that old code may have built. JAX does not always go through `bind`."""
    params = primitive_params.as_today(eqn.primitive, eqn.params, eqn.invars)
    if params is not eqn.params:
        eqn.params = _OldParams(eqn, params, reader)


class _MapEquation(JaxprEqn):
    """The call that one of our maps is traced to. It warns old code that asks what it is."""

    __slots__ = ("reader",)
    reader: Reader

    @property
    def primitive(self) -> Any:
        asking = sys._getframe(1)
        if self.reader.owns(asking):
            warnings.warn(
                f"This code examines the equation of {self.params['name'].map_title}, which is now "
                "an ordinary call with no `axis_size`, around the work of one device or of all. A "
                "rule for the map's old primitive is not used, and a count of operations may be "
                "off. Make a jaxpr of the mapped function itself.",
                stacklevel=2,
            )
        return vars(JaxprEqn)["primitive"].__get__(self)

    @primitive.setter
    def primitive(self, primitive: Any) -> None:
        vars(JaxprEqn)["primitive"].__set__(self, primitive)


def as_it_was(jaxpr: Any, reader: Reader, mark: Callable | None = closed) -> Any:
    """The same computation, in the equations of an old release. The argument is not changed."""
    if type(jaxpr) in (tuple, list):
        return type(jaxpr)(as_it_was(one, reader, mark) for one in jaxpr)
    if not isinstance(jaxpr, Jaxpr):
        is_closed = isinstance(jaxpr, ClosedJaxpr)
        return jaxpr.replace(jaxpr=as_it_was(jaxpr.jaxpr, reader)) if is_closed else jaxpr
    restated = jaxpr.replace(eqns=[_old_equation(eqn, reader) for eqn in jaxpr.eqns])
    mark = known_class(jaxpr) or mark
    return mark(restated) if mark else restated


def _old_equation(eqn: Any, reader: Reader) -> Any:
    name = eqn.primitive.name
    mark = _CLASS_HELD.get(name)
    params = {key: as_it_was(value, reader, mark) for key, value in dict.items(eqn.params)}
    if settings.is_before(Version("0.4.4")) and _is_plain_jit(eqn):
        from .old_core import xla_call_p

        reader.on_effect()
        # Such a call had no constants of its own, and got them as operands.
        body, consts = params["jaxpr"].jaxpr, params["jaxpr"].consts
        literals = [Literal(value, var.aval) for value, var in zip(consts, body.constvars)]
        params = {
            "call_jaxpr": opened(with_constants_as_inputs(body)),
            "name": params["name"],
            "donated_invars": (False,) * len(consts) + params["donated_invars"],
            "device": None,
            "backend": None,
        }
        eqn = eqn.replace(primitive=xla_call_p, invars=[*literals, *eqn.invars])
    elif name in _CALLED_JAXPR_BEFORE and settings.is_before(_CALLED_JAXPR_BEFORE[name]):
        from . import old_core

        reader.on_effect()
        params["fun_jaxpr"] = params.pop("call_jaxpr")
        eqn = eqn.replace(primitive=getattr(old_core, f"{name}_jaxpr_p"))
    if eqn.primitive in primitive_params.CHANGED_PARAMS:
        params = _OldParams(eqn, params, reader)
    eqn = eqn.replace(params=params)
    if isinstance(params.get("name"), MapName):
        eqn = _MapEquation(*(getattr(eqn, field) for field in JaxprEqn.__slots__))
        eqn.reader = reader
    return eqn


def trace_to_jaxpr_dynamic(
    today: Callable, fun: Any, in_avals: Any, debug_info: Any = None, **options: Any
) -> tuple:
    """Its jaxpr has `constvars`, and the name for error messages is ignored."""
    options.pop("transform_name", None)
    shaped = [getattr(aval, "shaped", aval) for aval in in_avals]  # as a `ConcreteArray` has
    jaxpr, avals, consts = today(fun, shaped, **options)
    return opened(jaxpr.with_consts(consts)) if ARE_MERGED else jaxpr, avals, consts


def _is_plain_jit(eqn: Any) -> bool:
    if eqn.primitive is not jit_p:
        return False
    shardings = [*eqn.params["in_shardings"], *eqn.params["out_shardings"]]
    return all(type(one).__name__ == "UnspecifiedValue" for one in shardings)


class BindParams(dict):
    """Today's result of `get_bind_params`, which also unpacks as the old pair."""

    def __init__(self, found: dict) -> None:
        super().__init__(found)
        self._found = found

    def __iter__(self) -> Iterator:
        if isinstance(self._found, _OldParams):
            return iter([[], self._found])
        params = dict(self.items())
        is_wrapped = all(isinstance(one, WrappedFun) for one in params.get("subfuns", ()))
        return iter([list(params.pop("subfuns", ())) if is_wrapped else [], params])

    def __getitem__(self, key: Any) -> Any:
        return list(self)[key] if isinstance(key, int) else super().__getitem__(key)


def primitive_classes() -> list[type]:
    """`Primitive`, and the subclasses whose equations hold a jaxpr in place of a function."""
    found = [Primitive]
    for kind in found:
        found += [one for one in kind.__subclasses__() if one.__module__.startswith("jax.")]
    return [kind for kind in found if "get_bind_params" in vars(kind)]


def bind_equation(primitive: Primitive, args: tuple, params: dict) -> Any:
    """Bind with the parameters just as an equation holds them."""
    functions, bound = bind_arguments(primitive, params)
    return primitive.bind(*functions, *args, **bound)


def call_arguments(args: tuple, params: dict) -> tuple[tuple, dict]:
    """What a call primitive's `bind` takes today, if it was given functions and operands."""
    functions = tuple(itertools.takewhile(lambda one: isinstance(one, WrappedFun), args))
    if functions and JAX >= (0, 9, 2):
        return args[len(functions) :], {**params, "subfuns": functions}
    return args, params


def variable_arguments(*args: Any) -> tuple | None:
    """Today's for `Var(count, suffix, aval)` and `Var(suffix, aval)`. None for any other call."""
    if not args or not isinstance(args[0], int | str):
        return None
    return ("", args[-1]) if "suffix" in Var.__slots__ else args[-1:]


#: A variable can hold neither an attribute nor a weak reference, so those that are asked stay here.
_numbers: dict[Any, int] = {}


def number_of(var: Any) -> int:
    """Unique, and -1 for an unused result, as `Var.count` was. It follows the order of asking."""
    return -1 if type(var).__name__ == "DropVar" else _numbers.setdefault(var, len(_numbers))


def without_integer_tangent(trace: Any, operand: Any) -> Any:
    """An operand of a JVP trace, as a constant if its tangent is an array of `float0`."""
    if type(operand) is not JVPTracer:
        return operand
    primal, tangent = trace.to_primal_tangent_pair(operand)
    is_array = isinstance(tangent, np.ndarray | jax.Array)
    return primal if is_array and tangent.dtype == jax.dtypes.float0 else operand


def never_cache_lowering(primitive: Primitive) -> None:
    lookup("interpreters.mlir:_uncacheable_primitives", "unhashable parameters").add(primitive)
