"""Jaxprs as old interpreters expect to read them, build them and bind their equations."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.extend.core import Jaxpr, Literal, Primitive
from jax.extend.linear_util import WrappedFun

from .equations import bind_arguments, scan_arity
from .private import find, lookup
from .release import JAX
from .tracing import no_axis_names

#: From JAX 0.11 on, a jaxpr holds its own constants, and this is the same class.
ClosedJaxpr: Any = find("core:ClosedJaxpr") or Jaxpr
jit_p: Any = find("pjit:jit_p") or find("pjit:pjit_p")
Var: Any = find("core:Var")
with_constants_as_inputs = lookup("interpreters.partial_eval:convert_constvars_jaxpr", "old calls")
#: Where JAX hashes the parameters of each primitive that it traces.
CACHED_ABSTRACT_EVAL = find("interpreters:partial_eval"), "_cached_abstract_eval"
#: Where it linearizes a primitive that has only a JVP rule.
LINEARIZE_BY_JVP = find("interpreters:ad"), "fallback_linearize_rule"
_JVPTracer = find("interpreters.ad:JVPTracer")
#: Where it applies a JVP rule.
APPLY_JVP = find("interpreters.ad:JVPTrace"), "process_primitive"
#: The private one, which libraries took too, demands a name for error messages.
WRAP_INIT = find("linear_util"), "wrap_init"

#: Parameters that primitives have gained. With the value None, they do what they used to.
GAINED = frozenset({"accuracy", "out_dtype", "out_sharding", "out_type", "sharding"})
_UNARY = "cbrt cos exp exp2 expm1 log log1p logistic rsqrt sin sqrt tan tanh"
#: For each primitive that has gained one, a function of a matrix that binds it.
_SAMPLES: dict[str, Callable] = {
    **{name: getattr(lax, name) for name in _UNARY.split()},
    "broadcast_in_dim": lambda x: lax.broadcast(x, [2]),
    "conv_general_dilated": lambda x: lax.conv(x[None], x[..., None], [1], "SAME"),
    "convert_element_type": lambda x: x.astype("int32"),
    "dot_general": lambda x: lax.dot(x, x),
    "iota": lambda x: lax.iota("int32", 2),
    "mul": lambda x: lax.mul(x, x),
    "reduce_max": lambda x: x.max(),
    "reduce_min": lambda x: x.min(),
    "reduce_sum": lambda x: x.sum(),
    "reshape": lambda x: x.reshape(4),
}
EXTENDED_PRIMITIVES = [getattr(lax, f"{name}_p") for name in _SAMPLES]
#: Parameters that primitives have lost, and how each follows from the equation.
_LOST: dict[tuple[str, str], Callable] = {
    ("scan", "num_consts"): lambda eqn: scan_arity(eqn)[0],
    ("scan", "num_carry"): lambda eqn: scan_arity(eqn)[1],
    ("conv_general_dilated", "lhs_shape"): lambda eqn: eqn.invars[0].aval.shape,
    ("conv_general_dilated", "rhs_shape"): lambda eqn: eqn.invars[1].aval.shape,
}


_gained: dict[Primitive, dict[str, None]] = {}


def gained_params(primitive: Primitive) -> dict[str, None]:
    if primitive not in _gained:
        _gained[primitive] = {}  # for the sample's own `bind`, which may ask too
        with no_axis_names():
            matrix = jax.ShapeDtypeStruct((2, 2), "float32")
            sample = jax.make_jaxpr(_SAMPLES[primitive.name])(matrix)
        params = next(eqn.params for eqn in sample.eqns if eqn.primitive is primitive)
        _gained[primitive] = dict.fromkeys(GAINED.intersection(params))
    return _gained[primitive]


class Reader(NamedTuple):
    """The code that a jaxpr is restated for."""

    #: Whether its release is older than 0.4.4.
    is_early: bool
    #: Whether a frame is that code's.
    owns: Callable[[FrameType], bool]
    #: Called when it sees something that today's JAX would not have shown it.
    on_effect: Callable[[], None]


class _OldParams(dict):
    """Has the lost parameters for whoever asks, and lists the gained ones only to JAX."""

    def __init__(self, eqn: Any, params: dict, reader: Reader) -> None:
        super().__init__(params)
        self._eqn, self._reader = eqn, reader
        is_extended = eqn.primitive in EXTENDED_PRIMITIVES
        self._unlisted = {key for key in GAINED if is_extended and params.get(key, 0) is None}
        is_convolution = eqn.primitive is lax.conv_general_dilated_p
        self._added = ["lhs_shape", "rhs_shape"] if reader.is_early and is_convolution else []

    def __missing__(self, key: str) -> Any:
        if lost := _LOST.get((self._eqn.primitive.name, key)):
            self._reader.on_effect()
            return lost(self._eqn)
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._has_lost(key, sys._getframe(1))

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if self._has_lost(key, sys._getframe(1)) else super().get(key, default)

    def _has_lost(self, key: object, asking: FrameType) -> bool:
        return (self._eqn.primitive.name, key) in _LOST and self._reader.owns(asking)

    def keys(self) -> Any:
        if not ((self._added or self._unlisted) and self._reader.owns(sys._getframe(1))):
            return super().keys()
        self._reader.on_effect()
        return dict.fromkeys(
            key for key in [*self, *self._added] if key not in self._unlisted
        ).keys()

    def __iter__(self) -> Iterator:  # without which `**params` would not ask `keys`
        return super().__iter__()


def as_it_was(jaxpr: Any, reader: Reader) -> Any:
    """The same computation, in the equations of an old release. The argument is not changed."""
    again = functools.partial(as_it_was, reader=reader)
    if type(jaxpr) in (tuple, list):
        return type(jaxpr)(map(again, jaxpr))
    if not isinstance(jaxpr, Jaxpr):
        return jaxpr.replace(jaxpr=again(jaxpr.jaxpr)) if isinstance(jaxpr, ClosedJaxpr) else jaxpr
    eqns = []
    for eqn in jaxpr.eqns:
        params = {key: again(value) for key, value in dict.items(eqn.params)}
        if reader.is_early and _is_plain_jit(eqn):
            from .old_core import xla_call_p

            reader.on_effect()
            # Such a call had no constants of its own, and got them as operands.
            body, consts = params["jaxpr"].jaxpr, params["jaxpr"].consts
            literals = [Literal(value, var.aval) for value, var in zip(consts, body.constvars)]
            params = {
                "call_jaxpr": with_constants_as_inputs(body),
                "name": params["name"],
                "donated_invars": (False,) * len(consts) + params["donated_invars"],
                "device": None,
                "backend": None,
            }
            eqn = eqn.replace(primitive=xla_call_p, invars=[*literals, *eqn.invars])
        eqns.append(eqn.replace(params=_OldParams(eqn, params, reader)))
    return jaxpr.replace(eqns=eqns)


def trace_to_jaxpr_dynamic(
    today: Callable, fun: Any, in_avals: Any, debug_info: Any = None, **options: Any
) -> tuple:
    """Its jaxpr has `constvars`, and the name for error messages is ignored."""
    options.pop("transform_name", None)
    shaped = [getattr(aval, "shaped", aval) for aval in in_avals]  # as a `ConcreteArray` has
    jaxpr, avals, consts = today(fun, shaped, **options)
    return jaxpr.with_consts(consts) if ClosedJaxpr is Jaxpr else jaxpr, avals, consts


def _is_plain_jit(eqn: Any) -> bool:
    if eqn.primitive is not jit_p:
        return False
    shardings = [*eqn.params["in_shardings"], *eqn.params["out_shardings"]]
    return all(type(one).__name__ == "UnspecifiedValue" for one in shardings)


class BindParams(dict):
    """Today's result of `get_bind_params`, which also unpacks as the old pair."""

    def __iter__(self) -> Iterator:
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
    if type(operand) is not _JVPTracer:
        return operand
    primal, tangent = trace.to_primal_tangent_pair(operand)
    is_array = isinstance(tangent, np.ndarray | jax.Array)
    return primal if is_array and tangent.dtype == jax.dtypes.float0 else operand


def tracer_of_any_derivative() -> type:
    """For `JVPTracer`. Reverse mode now has a class of its own, with the same members."""
    kinds = _JVPTracer, lookup("interpreters.ad:LinearizeTracer", "old tests for a JVPTracer")

    class Either(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, kinds)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return _JVPTracer(*args, **kwargs)

    return Either("JVPTracer", (), {"__module__": "jax.interpreters.ad"})


def never_cache_lowering(primitive: Primitive) -> None:
    lookup("interpreters.mlir:_uncacheable_primitives", "unhashable parameters").add(primitive)


class _NotYetGiven:
    """A jaxpr now tells its constant variables from its inputs only by counting its constants."""

    def __repr__(self) -> str:
        return "<a constant that ClosedJaxpr or eval_jaxpr will supply>"


def jaxpr_arguments(*args: Any, **kwargs: Any) -> tuple[tuple, dict] | None:
    """Those of the merged class for a call of either old one. None if they are the same."""
    if "jaxpr" in kwargs or (args and isinstance(args[0], Jaxpr)):
        given = dict(zip(["jaxpr", "consts"], args), **kwargs)
        jaxpr, consts = given["jaxpr"], given.get("consts")
        # Old code closes again what it takes for an open jaxpr, and must not lose the constants.
        return (jaxpr, consts or jaxpr.consts), {}
    constvars = args[0] if args else kwargs.get("constvars")
    if not constvars or "consts" in kwargs:
        return None
    return args, {**kwargs, "consts": [_NotYetGiven()] * len(constvars)}
