"""What `jax.core` had for interpreters and primitives, rebuilt on what it has now."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend import linear_util
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import ad, mlir, partial_eval

from .old_jaxprs import (
    bind_equation,
    call_arguments,
    never_cache_lowering,
    with_constants_as_inputs,
)
from .open_jaxprs import opened
from .private import find, lookup
from .release import JAX
from .tracing import STAGING, ShapedArray, abstractify, at_top_level, enclosing_traces

_FEATURE = "old interpreters"
_unmapped_aval = lookup("core:unmapped_aval", _FEATURE)
_concrete_value = lookup("core:to_concrete_value", _FEATURE)


class ConcreteArray:
    """The abstract value of an array whose value is known. It passes for a `ShapedArray`."""

    __class__ = ShapedArray

    def __init__(self, *args: Any, weak_type: bool | None = None) -> None:
        self.val = args[1] if len(args) > 1 else args[0]  # later releases put the dtype first
        self.shaped = abstractify(self.val).update(weak_type=weak_type)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("shaped"), name)


def concrete_aval(x: Any) -> Any:
    value, aval = _concrete_value(x), abstractify(x)
    return aval if value is None or not isinstance(aval, ShapedArray) else ConcreteArray(value)


class _Unit:
    def __repr__(self) -> str:
        return "*"


#: Old interpreters start by writing `unit` to `unitvar`. No jaxpr reads it any more.
unit, unitvar, abstract_unit = _Unit(), _Unit(), _Unit()


def unmapped_aval(size: int, *args: Any, **kwargs: Any) -> Any:
    """The axis name, which came second, has gone."""
    is_old = len(args) == 3 and hasattr(args[2], "str_short")
    if is_old and "axis_name" not in _unmapped_aval.__code__.co_varnames:
        args = args[1:]
    return _unmapped_aval(size, *args, **kwargs)


def gensym(*jaxprs: Any, **names: Any) -> Callable:
    """Variables were told apart by number. Now each is distinct in any case."""
    maker = lookup("core:gensym", _FEATURE)
    return maker()


def lattice_join(x: Any, y: Any) -> Any:
    if x is None or y is None:
        return y if x is None else x
    if (x.shape, x.dtype) != (y.shape, y.dtype):
        raise TypeError(f"{x} and {y} have no common shape and dtype")
    return x.update(weak_type=x.weak_type and y.weak_type)


def is_opaque_dtype(dtype: Any) -> bool:
    return isinstance(dtype, lookup("dtypes:ExtendedDType", _FEATURE))


def has_opaque_dtype(x: Any) -> bool:
    return is_opaque_dtype(abstractify(x).dtype)


def make_shaped_array(x: Any) -> Any:
    return ShapedArray(np.shape(x), jax.dtypes.result_type(x))


def traverse_jaxpr_params(f: Callable, params: dict) -> dict:
    is_jaxpr = lambda one: hasattr(one, "eqns")
    listed = {key: one if isinstance(one, tuple | list) else [one] for key, one in params.items()}
    return {key: f(one) for key in listed for one in filter(is_jaxpr, listed[key])}


def extract_call_jaxpr(primitive: Any, params: dict) -> tuple[Any, dict]:
    if not primitive.call_primitive:
        return None, params
    return params["call_jaxpr"], {key: params[key] for key in params if key != "call_jaxpr"}


def call_impl(fun: Any, *args: Any, **params: Any) -> Any:
    return fun.call_wrapped(*args)


class _CallPrimitive(Primitive):
    """For a JAX whose calls all take a jaxpr. An old one took a function, which it traced."""

    multiple_results = call_primitive = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        register = lookup("lax.eval_jaxpr:register_call_primitive_rules", "call primitives")
        register(self, transpose_rule=self._transpose)
        mlir.register_lowering(self, mlir.lower_fun(self._run, multiple_results=True))
        super().def_impl(self._run)
        self._impl: Callable = call_impl

    def def_impl(self, impl: Callable) -> Callable:
        self._impl = impl
        return impl

    def _has_own_transpose(self) -> bool:
        own = ad.primitive_transposes.get(self)
        return bool(own) and getattr(getattr(own, "func", own), "__name__", "") != "call_transpose"

    def _needs_no_jaxpr(self) -> bool:
        """Then the function sees the operands' values, and may branch on them."""
        is_plain = self._impl is call_impl and not self._has_own_transpose()
        return at_top_level() or (is_plain and STAGING not in enclosing_traces())

    def _transpose(self, *args: Any, **params: Any) -> Any:
        if self._has_own_transpose():
            raise NotImplementedError(
                f"The call primitive {self.name!r} has a transpose rule of its own, which today's "
                "JAX would ignore. Use jax.custom_vjp."
            )
        transpose = lookup("lax.eval_jaxpr:_eval_jaxpr_transpose", "call primitives")
        return transpose(self, *args, **params)

    def _run(self, *args: Any, call_jaxpr: Any, **params: Any) -> Any:
        return self._impl(linear_util.wrap_init(jaxpr_as_fun(call_jaxpr)), *args, **params)

    def bind(self, *args: Any, **params: Any) -> Any:
        args = (*params.pop("subfuns", ()), *args)
        if args and isinstance(args[0], linear_util.WrappedFun):
            fun, *operands = args
            if self._needs_no_jaxpr():
                return list(self._impl(fun, *operands, **params))
            avals = [abstractify(x) for x in operands]
            jaxpr, _, consts = partial_eval.trace_to_jaxpr_dynamic(fun, avals)
            args = (*consts, *operands)
            params["call_jaxpr"] = opened(with_constants_as_inputs(jaxpr))
        return super().bind(*args, **params)


CallPrimitive: Any = find("core:CallPrimitive") or _CallPrimitive
call_p = find("core:call_p") if CallPrimitive is not _CallPrimitive else _CallPrimitive("call")


def call(fun: Any, *args: Any, **params: Any) -> Any:
    return call_bind(call_p, fun, *args, **params)


def call_bind(primitive: Any, fun: Any, *args: Any, **params: Any) -> Any:
    args, params = call_arguments((fun, *args), params)
    return CallPrimitive.bind(primitive, *args, **params)


class _XlaCall(Primitive):
    """`jit` as old jaxprs showed it. Binding it calls today's `jit`, so only those hold it."""

    multiple_results = call_primitive = True

    def bind(self, *args: Any, name: str = "fun", call_jaxpr: Any = None, **params: Any) -> Any:
        if call_jaxpr is None:
            fun, args = args[0].call_wrapped, args[1:]
        else:
            fun = functools.partial(jax.core.eval_jaxpr, call_jaxpr, ())

        def body(*operands: Any) -> list:
            return list(fun(*operands))

        body.__name__ = name
        return jax.jit(body)(*args)


xla_call_p = _XlaCall("xla_call")
xla_call = xla_call_p.bind
xla_call_p.def_effectful_abstract_eval(
    lambda *_, call_jaxpr, **params: ([v.aval for v in call_jaxpr.outvars], call_jaxpr.effects)
)
mlir.register_lowering(xla_call_p, mlir.lower_fun(xla_call, multiple_results=True))


def _custom_call_jaxpr(name: str) -> Any:
    """What stood for that primitive in old jaxprs. Binding it binds today's."""
    found = find(f"custom_derivatives:{name}_jaxpr_p")
    if found and found.multiple_results:
        return found

    def bind(*args: Any, fun_jaxpr: Any, **params: Any) -> Any:
        today = lookup(f"custom_derivatives:{name}_p", _FEATURE)
        return bind_equation(today, args, {**params, "call_jaxpr": fun_jaxpr})

    # Where JAX keeps an empty primitive under the old name, that is what old code compares with.
    former = found or Primitive(f"{name}_jaxpr")
    vars(former).update(multiple_results=True, bind=bind)
    former.def_effectful_abstract_eval(
        lambda *_, fun_jaxpr, **params: (fun_jaxpr.out_avals, fun_jaxpr.effects)
    )
    mlir.register_lowering(former, mlir.lower_fun(bind, multiple_results=True))
    if JAX >= (0, 7):
        never_cache_lowering(former)  # its rules cannot be hashed
    return former


custom_jvp_call_jaxpr_p = _custom_call_jaxpr("custom_jvp_call")
custom_vjp_call_jaxpr_p = _custom_call_jaxpr("custom_vjp_call")
