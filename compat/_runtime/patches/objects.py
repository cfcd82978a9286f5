"""Arrays as Python objects."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._jax import ArrayImpl, at_top_level
from ..._jax.array_classes import set_in_shape_struct
from ..patcher import UNCHANGED, Patcher, rescuing, wrapping


def numpy_counts_as_ndarray(patcher: Patcher) -> None:
    class Lenient(type):
        def __instancecheck__(cls, value: object) -> bool:
            if not isinstance(value, np.ndarray):
                return isinstance(value, jax.Array)
            if counts := patcher.applies_to(sys._getframe(1), "ndarray"):
                patcher.record()
            return counts

        def __subclasscheck__(cls, other: type) -> bool:
            return other is cls or issubclass(other, jax.Array)

        def __getattr__(cls, name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            return getattr(jax.Array, name)

    patcher.set(jnp, "ndarray", Lenient("ndarray", (), {"__module__": "jax.numpy"}))


def _to_numpy(today: Callable, x: jax.Array, *args: Any, **kwargs: Any) -> Any:
    return np.array(x) if x.is_fully_addressable else UNCHANGED


def copy_to_numpy(patcher: Patcher) -> None:
    patcher.wrap(_to_numpy, (ArrayImpl, "copy"))


def pickle_as_numpy(patcher: Patcher) -> None:
    patcher.wrap(_to_numpy, (ArrayImpl, "__copy__"))
    patcher.wrap(_to_numpy, (ArrayImpl, "__deepcopy__"))
    patcher.wrap(lambda today, x: np.asarray(x).__reduce__(), (ArrayImpl, "__reduce__"))


def iterate_in_numpy(patcher: Patcher) -> None:
    def elements(today: Callable, x: jax.Array) -> Any:
        return iter(np.asarray(x)) if x.ndim and len(x.devices()) == 1 else UNCHANGED

    patcher.wrap(elements, (ArrayImpl, "__iter__"))


@wrapping
def concrete_constants(today: Callable, *args: Any, **kwargs: Any) -> Any:
    if at_top_level() or not args:
        return UNCHANGED
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(args[0])):
        return UNCHANGED
    with jax.ensure_compile_time_eval():
        return today(*args, **kwargs)


def arrays_as_shapes(patcher: Patcher) -> None:
    def is_shape(value: Any) -> bool:
        return isinstance(value, ArrayImpl) and value.ndim == 1 and value.dtype.kind in "iu"

    def with_tuple_at(place: int, today: Callable, *args: Any, **kwargs: Any) -> Any:
        if len(args) <= place or not is_shape(args[place]):
            return UNCHANGED
        return today(*args[:place], tuple(args[place].tolist()), *args[place + 1 :], **kwargs)

    for path in patcher.targets:
        place = 0 if path.endswith(("zeros", "ones", "full")) else 1
        patcher.rescue(functools.partial(with_tuple_at, place), path)


@rescuing
def clip_keywords(
    today: Callable,
    x: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    **bounds: Any,
) -> Any:
    bounds = {"min": a_min, "max": a_max, **bounds}
    return today(x, **bounds) if out is None else UNCHANGED


@rescuing
def masks_of_numbers(today: Callable, *args: Any, where: Any = None, **kwargs: Any) -> Any:
    if where is None or jnp.result_type(where) == np.bool_:
        return UNCHANGED
    return today(*args, where=where != 0, **kwargs)


def complex_of_one_element(patcher: Patcher) -> None:
    def convert(today: Callable, x: jax.Array) -> Any:
        return today(x.reshape(())) if x.size == 1 else UNCHANGED

    patcher.rescue(convert, (ArrayImpl, "__complex__"))


def mutable_shape_structs(patcher: Patcher) -> None:
    def assign(today: Callable, struct: Any, name: str, value: Any) -> Any:
        return set_in_shape_struct(struct, name, value)

    patcher.wrap(assign, (jax.ShapeDtypeStruct, "__setattr__"))


def integers_pass(patcher: Patcher) -> None:
    patcher.wrap(lambda today, x: x if type(x) is int else UNCHANGED)


@wrapping
def isscalar(today: Callable, element: Any) -> Any:
    if not isinstance(element, np.ndarray | jax.Array) or element.ndim:
        return UNCHANGED
    return bool(getattr(element, "weak_type", False))


def empty_is_false(patcher: Patcher) -> None:
    def truth(today: Callable, x: jax.Array) -> Any:
        return False if x.size == 0 else UNCHANGED

    patcher.rescue(truth, (ArrayImpl, "__bool__"))


def unequal_to_containers(patcher: Patcher) -> None:
    def answering(answer: bool) -> Callable:
        containers = list | tuple | set | dict
        return lambda today, x, other: answer if isinstance(other, containers) else UNCHANGED

    patcher.rescue(answering(False), "jax.Array.__eq__")
    patcher.rescue(answering(True), "jax.Array.__ne__")
