"""The old entry points of `jax.interpreters.ad`, which took a wrapped function of flat lists."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.extend import linear_util
from jax.interpreters import ad, partial_eval

from .old_jaxprs import trace_to_jaxpr_dynamic
from .private import lookup
from .tracing import abstractify

_FEATURE = "old uses of jax.interpreters.ad"
_jvp = lookup("interpreters.ad:jvp", _FEATURE)
_linearize = lookup("interpreters.ad:linearize", _FEATURE)


def jvp(fun: Any, *args: Any, **kwargs: Any) -> Any:
    is_old = isinstance(fun, linear_util.WrappedFun)
    if is_old and "primals" in inspect.signature(_jvp).parameters:
        return _wrapped_jvp(fun, *args, **kwargs)
    return _jvp(fun, *args, **kwargs)


def _wrapped_jvp(
    fun: Any, has_aux: bool = False, instantiate: Any = True, transform_stack: bool = True
) -> Any:
    flatten = lookup("interpreters.ad:ft.flatten", _FEATURE)
    auxiliary: list = []

    def run(primals: Sequence, tangents: Sequence) -> tuple[list, list]:
        flat = flatten(tuple(primals))
        results = _jvp(
            fun.call_wrapped, flat, flat.update(tangents), has_aux, instantiate, transform_stack
        )
        auxiliary[:] = results[2:]
        return list(results[0]), list(results[1])

    wrapped = linear_util.wrap_init(run)
    return (wrapped, lambda: auxiliary[0]) if has_aux else wrapped


def linearize(traceable: Any, *primals: Any, **kwargs: Any) -> tuple:
    """The results, a partial value for each tangent, and the linear jaxpr with its constants."""
    if not isinstance(traceable, linear_util.WrappedFun) or kwargs.keys() - {"has_aux"}:
        return _linearize(traceable, *primals, **kwargs)
    results, linear, *auxiliary = jax.linearize(traceable.call_wrapped, *primals, **kwargs)
    avals = [abstractify(x).to_tangent_aval() for x in primals]
    flat = linear_util.wrap_init(lambda *tangents: list(linear(*tangents)))
    jaxpr, out_avals, consts = trace_to_jaxpr_dynamic(
        partial_eval.trace_to_jaxpr_dynamic, flat, avals
    )
    unknown = [partial_eval.PartialVal.unknown(aval) for aval in out_avals]
    return list(results), unknown, jaxpr, consts, *auxiliary


def vjp(traceable: Any, primals: Sequence, has_aux: bool = False, reduce_axes: Any = ()) -> tuple:
    if reduce_axes:
        raise NotImplementedError("jax.interpreters.ad.vjp cannot take reduce_axes: use jax.vjp")
    as_list: Callable = lambda *xs: list(traceable.call_wrapped(*xs))
    fun = traceable.call_wrapped if has_aux else as_list
    results, pull_back, *auxiliary = jax.vjp(fun, *primals, has_aux=has_aux)  # type: ignore[call-overload]
    return results, lambda *cotangents: list(pull_back(type(results)(cotangents))), *auxiliary


def instantiate_zeros_aval(aval: Any, tangent: Any) -> Any:
    return ad.zeros_like_aval(aval) if type(tangent) is ad.Zero else tangent


def zero_from_value(value: Any) -> Any:
    return ad.Zero(abstractify(value).to_tangent_aval())


def with_integer_tangents(rule: Callable, on_effect: Callable[[], None]) -> Callable:
    """A `custom_jvp` rule that gets zeros of the primal's dtype for `float0`, and may give any."""

    def as_it_was(primal: Any, tangent: Any) -> Any:
        if type(tangent) is SymbolicZero or getattr(tangent, "dtype", None) != jax.dtypes.float0:
            return tangent
        on_effect()
        return ad.zeros_like_aval(abstractify(primal))

    def as_it_is(primal: Any, tangent: Any) -> Any:
        aval = abstractify(primal).to_tangent_aval()
        if aval.dtype != jax.dtypes.float0 or np.shape(tangent) != aval.shape:
            return tangent
        is_symbolic = type(tangent) is SymbolicZero
        return SymbolicZero(aval) if is_symbolic else np.zeros(aval.shape, aval.dtype)

    @functools.wraps(rule, updated=())
    def old_rule(*args: Any) -> Any:
        *others, primals, tangents = args
        result = rule(*others, primals, _pairwise(as_it_was, primals, tangents))
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        return (result[0], _pairwise(as_it_is, *result)) if is_pair else result

    return old_rule


def _pairwise(convert: Callable, primals: Any, tangents: Any) -> Any:
    """Trees that do not match are left for JAX to complain about."""
    if jax.tree.structure(primals) != jax.tree.structure(tangents):
        return tangents
    return jax.tree.map(convert, primals, tangents)
