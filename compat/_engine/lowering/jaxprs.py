"""Walking and replaying jaxprs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from ... import _jax

Apply = Callable[[JaxprEqn, list[Any]], Sequence[Any]]


def close(jaxpr: Any) -> ClosedJaxpr:
    return jaxpr if isinstance(jaxpr, ClosedJaxpr) else ClosedJaxpr(jaxpr, ())


def inner_jaxprs(eqn: JaxprEqn) -> Iterator[Any]:
    """The jaxprs among an equation's parameters."""
    for param in eqn.params.values():
        for item in param if isinstance(param, tuple) else (param,):
            if isinstance(item, Jaxpr | ClosedJaxpr):
                yield item


def read(values: Mapping[Any, Any], atoms: Sequence[Any]) -> list[Any]:
    return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]


def replay(
    jaxpr: ClosedJaxpr,
    args: Sequence[Any],
    apply: Apply = _jax.bind,
    consts: Sequence[Any] | None = None,
) -> list[Any]:
    """Evaluate a jaxpr, handing each equation to `apply`."""
    values = dict(zip(jaxpr.jaxpr.constvars, jaxpr.consts if consts is None else consts))
    values.update(zip(jaxpr.jaxpr.invars, args, strict=True))
    for eqn in jaxpr.jaxpr.eqns:
        values.update(zip(eqn.outvars, apply(eqn, read(values, eqn.invars))))
    return read(values, jaxpr.jaxpr.outvars)


def bind_retraced(
    eqn: JaxprEqn, operands: Sequence[Any], run: Callable[[Any, list[Any]], Sequence[Any]]
) -> list[Any]:
    """Apply an equation with each inner jaxpr replaced by the trace of `run(jaxpr, args)`."""

    def retrace(item: Any) -> Any:
        if not isinstance(item, Jaxpr | ClosedJaxpr):
            return item
        traced = jax.make_jaxpr(lambda args: run(item, args))(
            list(map(struct, close(item).in_avals))
        )
        return traced if isinstance(item, ClosedJaxpr) else traced.jaxpr

    changes = {}
    for name, param in eqn.params.items():
        if not isinstance(param, tuple):
            changes[name] = retrace(param)
        elif any(isinstance(item, Jaxpr | ClosedJaxpr) for item in param):
            changes[name] = getattr(param, "_make", tuple)(map(retrace, param))
    return _jax.bind(eqn, operands, **changes)


def struct(aval: Any, shape: Sequence[int] | None = None) -> jax.ShapeDtypeStruct:
    """An abstract argument of the same type, with no sharding."""
    return jax.ShapeDtypeStruct(
        aval.shape if shape is None else shape, aval.dtype, weak_type=aval.weak_type
    )


def struct_of(value: Any) -> jax.ShapeDtypeStruct:
    return struct(_jax.abstractify(value))


def nbytes(array: Any) -> int:
    """The size of an array or abstract value; 0 for a token."""
    return array.size * array.dtype.itemsize if hasattr(array, "dtype") else 0


def is_inexact(value: Any) -> bool:
    """Whether an array or abstract value can have a gradient."""
    return jnp.issubdtype(struct_of(value).dtype, jnp.inexact)


def does_more_than_print(jaxpr: Any) -> bool:
    """Whether a jaxpr has a side effect other than `jax.debug`'s, at any depth."""
    for eqn in close(jaxpr).jaxpr.eqns:
        if not (eqn.effects and _jax.has_side_effect(eqn)):
            continue
        if bodies := list(inner_jaxprs(eqn)):
            if any(map(does_more_than_print, bodies)):
                return True
        elif _jax.primitive_name(eqn) != "debug_callback":
            return True
    return False


def is_placed(const: Any) -> bool:
    """Whether a constant has devices of its own. JAX 0.12.2 refuses it in a program for others."""
    if isinstance(const, _jax.Tracer) or not isinstance(const, jax.Array):
        return False
    return len(const.sharding.device_set) > 1 or _jax.is_committed(const)
