"""grad, value_and_grad and vjp with `reduce_axes`.

The old backward pass summed a cotangent over those of the names that its value lacks, at every
value. We trace the function and mark each place where values meet, so that the same sums happen.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from ... import _jax
from ..._errors import listed
from ..lowering.jaxprs import bind_retraced, close, replay
from ..lowering.stage2_analyse.tracing import enclosing_names
from ..lowering.transfer import Transfer, transfer

Function = Callable[..., Any]

#: Custom rules are not among these: they are their own gradient.
_DIFFERENTIATED_THROUGH = {"closed_call", "cond", "jit", "remat2", "scan"}


def grad(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    reduce_axes: Sequence[Hashable] = (),
) -> Function:
    """`jax.grad`. Inside a map, a gradient is summed over the `reduce_axes` its value lacks."""
    fun = _reducing(fun, reduce_axes)
    return _jax.native_grad(fun, argnums, has_aux, holomorphic, allow_int)


def value_and_grad(
    fun: Function,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    reduce_axes: Sequence[Hashable] = (),
) -> Function:
    """`jax.value_and_grad`, with `reduce_axes` as for `grad`."""
    fun = _reducing(fun, reduce_axes)
    return _jax.native_value_and_grad(fun, argnums, has_aux, holomorphic, allow_int)


def vjp(
    fun: Function, *primals: Any, has_aux: bool = False, reduce_axes: Sequence[Hashable] = ()
) -> Any:
    """`jax.vjp`, with `reduce_axes` as for `grad`."""
    return _jax.native_vjp(_reducing(fun, reduce_axes), *primals, has_aux=has_aux)


def _reducing(fun: Function, reduce_axes: Sequence[Hashable]) -> Function:
    names = (reduce_axes,) if isinstance(reduce_axes, str) else tuple(reduce_axes)
    if not names:
        return fun

    @jax.custom_vjp
    def meeting_point(x: Any) -> Any:
        return x

    meeting_point.defvjp(
        lambda x: (x, x), lambda x, ct: (transfer(ct, Transfer.REDUCE_TO, names, x),)
    )

    def mark(x: Any) -> Any:
        traced = isinstance(x, _jax.Tracer)
        return meeting_point(x) if traced and jnp.issubdtype(x.dtype, jnp.inexact) else x

    def apply(eqn: JaxprEqn, operands: list[Any]) -> list[Any]:
        traced = [x for x in operands if isinstance(x, _jax.Tracer)]
        if len(traced) > 1 or eqn.effects:
            operands = list(map(mark, operands))
        if _jax.primitive_name(eqn) in _DIFFERENTIATED_THROUGH:
            return bind_retraced(eqn, operands, run)
        return _jax.bind(eqn, operands)

    def run(jaxpr: Any, args: Sequence[Any]) -> list[Any]:
        return list(map(mark, replay(close(jaxpr), args, apply)))

    @functools.wraps(fun)
    def reducing(*args: Any, **kwargs: Any) -> Any:
        if unbound := [name for name in names if name not in enclosing_names()]:
            raise NameError(
                f"reduce_axes has {listed(unbound)}, which no enclosing xmap or soft_pmap defines. "
                "Under vmap or pmap, apply lax.psum to the gradient instead."
            )
        jaxpr, shapes = jax.make_jaxpr(lambda: fun(*args, **kwargs), return_shape=True)()
        return jax.tree.structure(shapes).unflatten(run(jaxpr, []))

    return reducing
