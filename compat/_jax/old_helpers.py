"""Small helpers of `jax.util`, `jax.api_util` and their like that JAX has deleted."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import linear_util
from jax.interpreters import batching, partial_eval

from .arrays import ArrayImpl
from .old_jaxprs import trace_to_jaxpr_dynamic
from .private import lookup
from .tracing import abstractify

_FEATURE = "old helpers of jax.util"

diff_dim, greater_equal_dim, get_type = operator.sub, operator.ge, abstractify


def sum_dim(*sizes: Any) -> Any:
    return sum(sizes)


def non_negative_dim(size: Any) -> Any:
    return jax.core.max_dim(0, size)


def same_shape_sizes(s1: Sequence, s2: Sequence) -> bool:
    return bool(np.prod(s1) == np.prod(s2))


def symbolic_equal_one_of_dim(d1: Any, dlist: Sequence) -> bool:
    return d1 in dlist


def check_valid_jaxtype(x: Any) -> None:
    abstractify(x)  # raises TypeError


def zeros_like_float0(array: Any, dtype: Any = None) -> np.ndarray:
    return np.zeros(np.shape(array), dtype or float)


def type_is_device_array(x: Any) -> bool:
    return isinstance(x, ArrayImpl)


def as_hashable_function(closure: Any) -> Callable:
    return lambda f: lookup("util:HashableFunction", _FEATURE)(f, closure)


def split_dict(dct: dict, names: Sequence) -> list:
    if dct.keys() != set(names):
        raise ValueError(f"the keys {list(dct)} are not {list(names)}")
    return [dct[name] for name in names]


def split_merge(predicate: Callable, xs: Sequence) -> tuple[list, list, Callable]:
    sides = [bool(predicate(x)) for x in xs]

    def merge(new_lhs: Sequence, new_rhs: Sequence) -> list:
        sources = {True: iter(new_lhs), False: iter(new_rhs)}
        return [next(sources[side]) for side in sides]

    lhs, rhs = ([x for x, side in zip(xs, sides) if side is one] for one in (True, False))
    return lhs, rhs, merge


def apply_flat_fun(fun: Callable, io_tree: tuple, *py_args: Any) -> Any:
    return apply_flat_fun_nokwargs(fun, io_tree, (py_args, {}))


def apply_flat_fun_nokwargs(fun: Callable, io_tree: tuple, py_args: Any) -> Any:
    args, structure = jax.tree.flatten(py_args)
    if structure != io_tree[0]:
        raise TypeError(f"expected {io_tree[0]}, but got {structure}")
    return jax.tree.unflatten(io_tree[1], fun(*args))


def argnums_partial_except(
    f: Any, static_argnums: Sequence[int], args: Sequence, *, allow_invalid: bool = False
) -> tuple[Any, tuple]:
    valid = [at for at in static_argnums if not allow_invalid or -len(args) <= at < len(args)]
    static = {range(len(args))[at] for at in valid}
    dynamic = [at for at in range(len(args)) if at not in static]
    return jax.api_util.argnums_partial(f, dynamic, args)


@linear_util.transformation_with_aux2
def flatten_fun_nokwargs2(f: Callable, store: Any, in_tree: Any, *flat: Any) -> tuple[list, list]:
    result, auxiliary = f(*jax.tree.unflatten(in_tree, flat))
    leaves, structures = zip(jax.tree.flatten(result), jax.tree.flatten(auxiliary))
    store.store(structures)
    return leaves


def trace_to_jaxpr_final(fun: Any, in_avals: Sequence, *names: Any, **options: Any) -> tuple:
    kept = {"keep_inputs": options.get("keep_inputs")}
    return trace_to_jaxpr_dynamic(partial_eval.trace_to_jaxpr_dynamic, fun, in_avals, **kept)


def get_primitive_batcher(primitive: Any) -> Callable:
    return batching.primitive_batchers[primitive]  # type: ignore[index]
