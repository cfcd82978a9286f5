"""The numerical functions of `jax.numpy`, `jax.lax` and `jax.scipy`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import ad

from ..patcher import UNCHANGED, Patcher, converting, rescuing, wrapping


def empty_is_zero(patcher: Patcher) -> None:
    def empty_like(today: Callable, *args: Any, **kwargs: Any) -> Any:
        if "prototype" in kwargs:
            args = (kwargs.pop("prototype"), *args)
        return jnp.zeros_like(*args, **kwargs)

    patcher.wrap(lambda today, *args, **kwargs: jnp.zeros(*args, **kwargs), "jax.numpy.empty")
    patcher.wrap(empty_like, "jax.numpy.empty_like")


@wrapping
def rounding_gives_floats(today: Callable, x: Any = None, *args: Any, **kwargs: Any) -> Any:
    if isinstance(x, int):
        return today(float(x))
    return _as_float(x) if _kind(x) in ("b", "i", "u") else UNCHANGED


def _kind(x: Any) -> str | None:
    return getattr(getattr(x, "dtype", None), "kind", None)


@jax.jit
def _as_float(x: jax.Array) -> jax.Array:
    return x / 1


@wrapping
def solve_stacked_vectors(today: Callable, a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
    if not 1 < _ndim(b) == _ndim(a) - 1:
        return UNCHANGED
    if args or kwargs:
        return today(a, jnp.asarray(b)[..., None], *args, **kwargs)[..., 0]
    return _solve_for_vectors(today, jnp.asarray(a), jnp.asarray(b))


def _ndim(x: Any) -> int:
    return x.ndim if hasattr(x, "ndim") else np.ndim(x)  # NumPy's takes a microsecond


@functools.partial(jax.jit, static_argnums=0)
def _solve_for_vectors(solve: Callable, a: jax.Array, b: jax.Array) -> jax.Array:
    return solve(a, b[..., None])[..., 0]


def poisson_of_fractions(patcher: Patcher) -> None:
    from jax.scipy.special import gammaln, xlogy

    @jax.jit
    def logpmf(k: Any, mu: Any, loc: Any) -> jax.Array:
        count = (k - loc) * jnp.ones((), jnp.result_type(float, k, mu, loc))
        return jnp.where(count < 0, -jnp.inf, xlogy(count, mu) - gammaln(count + 1) - mu)

    log_path, path = patcher.targets
    patcher.wrap(lambda today, k, mu, loc=0: logpmf(k, mu, loc), log_path)
    patcher.wrap(lambda today, k, mu, loc=0: jnp.exp(logpmf(k, mu, loc)), path)


@wrapping
def flat_inverse(today: Callable, ar: Any, *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(("return_index", "return_inverse"), args), **kwargs)
    if not given.get("return_inverse") or np.ndim(ar) == 1:
        return UNCHANGED
    results = list(today(ar, *args, **kwargs))
    place = 2 if given.get("return_index") else 1
    results[place] = results[place].ravel()
    return tuple(results)


@wrapping
def distinct_nans(today: Callable, ar: Any, *args: Any, **kwargs: Any) -> Any:
    if "equal_nan" in kwargs or _kind(ar) in ("b", "i", "u"):
        return UNCHANGED
    return today(ar, *args, **kwargs, equal_nan=False)


@wrapping
def arange_on_host(
    today: Callable,
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    **placement: Any,
) -> Any:
    if stop is None or placement or (step is None and type(start) is int and start == 0):
        return UNCHANGED
    bounds = (start, stop) if step is None else (start, stop, step)
    if dtype is None and all(type(bound) is int for bound in bounds):
        return UNCHANGED
    if not all(map(_is_known_number, bounds)):
        return UNCHANGED
    dtype = jax.dtypes.canonicalize_dtype(jnp.result_type(*bounds) if dtype is None else dtype)
    return jnp.asarray(np.arange(*bounds, dtype=dtype))


def _is_known_number(x: Any) -> bool:
    is_array = isinstance(x, np.ndarray | jax.Array) and not isinstance(x, jax.core.Tracer)
    return isinstance(x, int | float | np.number) or (is_array and x.ndim == 0)


@converting
def arange_of_sequences(bound: Any) -> Any:
    is_sequence = isinstance(bound, list | tuple | np.ndarray | jax.Array) and np.ndim(bound)
    return np.asarray(bound).item() if is_sequence and np.size(bound) == 1 else bound


@converting
def floats_as_integers(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(item, float) for item in value):
        return tuple(map(int, value))
    return int(value) if isinstance(value, float) else value


# Not after a refusal, which JAX would remember for the integer too.
@wrapping
def top_k_of_a_float(today: Callable, operand: Any, k: Any) -> Any:
    return today(operand, int(k)) if isinstance(k, float) else UNCHANGED


@converting
def axes_as_lists(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


@rescuing
def einsum_of_sequences(today: Callable, /, *args: Any, **kwargs: Any) -> Any:
    # Without a string, each operand is followed by a list of its axes, and the result's come last.
    has_string = bool(args) and isinstance(args[0], str)
    places = range(1, len(args)) if has_string else range(0, len(args) - 1, 2)
    arrays = {n: _stacked(args[n]) for n in places if isinstance(args[n], list | tuple)}
    if not arrays:
        return UNCHANGED
    return today(*(arrays.get(n, arg) for n, arg in enumerate(args)), **kwargs)


def _stacked(sequence: list | tuple) -> Any:
    """By NumPy's rules of promotion, as it used to be, unless the values are traced."""
    try:
        return np.asarray(sequence)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(sequence)


@rescuing
def sort_of_any_kind(
    today: Callable, a: Any, axis: Any = -1, kind: Any = None, order: Any = None
) -> Any:
    return today(a, axis) if isinstance(kind, str) and order is None else UNCHANGED


@wrapping
def solve_options(today: Callable, a: Any, b: Any, *options: Any, **kwargs: Any) -> Any:
    if not options:
        return UNCHANGED
    is_positive, *others = options
    return today(a, b, *others, **({"assume_a": "pos"} if is_positive else {}), **kwargs)


@rescuing
def nonzero_of_scalars(today: Callable, condition: Any, **kwargs: Any) -> Any:
    return UNCHANGED if np.ndim(condition) else today(jnp.atleast_1d(condition), **kwargs)


@rescuing
def unequal_to_other_things(today: Callable, a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    try:
        jnp.asarray(a1), jnp.asarray(a2)
    except (TypeError, ValueError):
        return False
    return UNCHANGED


@wrapping
def integer_ranks(today: Callable, a: Any, method: str = "average", **kwargs: Any) -> Any:
    return UNCHANGED if method == "average" else today(a, method, **kwargs).astype(int)


@rescuing
def cross_in_the_plane(
    today: Callable,
    a: Any,
    b: Any,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = jnp.moveaxis(a, axisa, -1), jnp.moveaxis(b, axisb, -1)
    match a.shape[-1], b.shape[-1]:
        case 2, 2:
            return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
        case (2, 3) | (3, 2):
            a, b = (jnp.insert(v, 2, 0, -1) if v.shape[-1] == 2 else v for v in (a, b))
            return today(a, b, axisc=axisc)
    return UNCHANGED


@wrapping
def sign_of_a_part(today: Callable, x: Any) -> Any:
    if _kind(x) != "c" and not isinstance(x, complex):
        return UNCHANGED
    part = jnp.where(x.real != 0, x.real, x.imag)
    return lax.complex(lax.sign(part), jnp.zeros_like(part))


@wrapping
def cov_of_one_row(
    today: Callable, m: Any, y: Any = None, rowvar: bool = True, *args: Any, **kwargs: Any
) -> Any:
    if rowvar or np.ndim(m) != 2 or np.shape(m)[0] != 1:
        return UNCHANGED
    return today(m[0], y, False, *args, **kwargs)


@wrapping
def factor_half_precision(today: Callable, a: Any, *args: Any, **kwargs: Any) -> Any:
    if str(getattr(a, "dtype", "")) not in ("bfloat16", "float16"):
        return UNCHANGED
    factors = today(a.astype("float32"), *args, **kwargs)
    return jax.tree.map(lambda factor: factor.astype(a.dtype), factors)


@wrapping
def bare_triangle(today: Callable, *args: Any, **kwargs: Any) -> Any:
    mode = args[3] if len(args) > 3 else kwargs.get("mode")
    return today(*args, **kwargs)[0] if mode == "r" else UNCHANGED


@wrapping
def toeplitz_of_flattened(today: Callable, c: Any, r: Any = None) -> Any:
    if max(np.ndim(c), np.ndim(r)) < 2:
        return UNCHANGED
    return today(jnp.ravel(c), r if r is None else jnp.ravel(r))


@wrapping
def unravel_any_type(today: Callable, pytree: Any) -> Any:
    flat, unravel = today(pytree)
    dtype = flat.dtype
    return flat, lambda vector: unravel(jnp.asarray(vector, dtype))


def flat_power_of_zero(patcher: Patcher) -> None:
    today = ad.primitive_jvps[lax.pow_p]

    def derivative(primals: Any, tangents: Any, **params: Any) -> Any:
        (x, y), (dx, dy) = primals, tangents
        if type(dx) is ad.Zero or (_is_literal(y) and np.all(y != 0)):
            return today(primals, tangents, **params)
        patcher.record()
        # The slope is y * x ** (y - 1). Where y is 0, any finite power will do.
        slope = y * lax.pow(x, jnp.where(y == 0, 1, y - 1).astype(y.dtype))
        if type(dy) is ad.Zero:
            return lax.pow(x, y), dx * slope
        power, from_y = jax.jvp(lambda y: lax.pow(x, y), (y,), (dy,))
        return power, dx * slope + from_y

    patcher.set_item(ad.primitive_jvps, lax.pow_p, derivative)


def _is_literal(x: Any) -> bool:
    return not isinstance(x, jax.Array)


def hypot_at_the_origin(patcher: Patcher) -> None:
    @functools.partial(jax.jit, static_argnums=0)
    def hypot(today: Callable, x: Any, y: Any) -> jax.Array:
        at_origin = (x == 0) & (y == 0)
        length = today(jnp.where(at_origin, 1, x), y)
        return jnp.where(at_origin, jnp.maximum(abs(x), abs(y)).astype(length.dtype), length)

    patcher.wrap(hypot)
