"""Puts other numbers in the place of an array, so that a program cannot tell the difference."""

import copy
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .recorder.arrays import as_array, box_of, distinct_rows, leaves, place_of

Maker = Callable[[np.ndarray], Any]


def maker_like(leaf: Any) -> Maker:
    """From what `on_host` would give to an array like this one, which may be donated meanwhile."""
    if isinstance(leaf, np.ndarray):
        return lambda values: np.array(values, leaf.dtype)
    if isinstance(leaf, np.generic | int | float | complex):
        return lambda values: type(leaf)(values.item())
    if not isinstance(leaf, jax.Array):  # a GlobalDeviceArray
        make = maker_like(leaf.array)
        return lambda values: type(leaf).from_array(make(values))
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        make, impl = maker_like(as_array(leaf)), jax.random.key_impl(leaf)
        return lambda values: jax.random.wrap_key_data(make(values), impl=impl)
    shape, sharding, is_weak = leaf.shape, leaf.sharding, leaf.weak_type
    is_free = not leaf.committed and len(sharding.device_set) == 1
    # The runner tells the results of its maps by such marks.
    marks = {name: mark for name, mark in vars(leaf).items() if name.startswith("_compat")}

    def make_array(values: np.ndarray) -> Any:
        if not sharding.is_fully_addressable:
            indices = sharding.addressable_devices_indices_map(shape).values()
            boxes = {box_of(index, shape) for index in indices}
            array = jax.make_array_from_callback(
                shape, sharding, lambda index: values[place_of(box_of(index, shape), boxes)]
            )
        elif is_weak or is_free or distinct_rows(values) is values:
            given = _weak(values) if is_weak else values
            array = jax.device_put(given, None if is_free else sharding)
        else:  # `device_put` would first write out all the equal rows
            array = jax.make_array_from_callback(shape, sharding, values.__getitem__)
        vars(array).update(marks)
        return array

    return make_array


def _weak(values: np.ndarray) -> Any:
    """Only a Python number gives a weak type, and an update of an array keeps it."""
    zero = np.zeros((), values.dtype).item()
    return jax.numpy.full(values.shape, zero).at[...].set(values)


def with_leaves(tree: Any, replacements: dict[int, Any]) -> Any:
    """The replacements are by the `id` of the leaf."""
    if not replacements:
        return tree
    if not any(id(leaf) in replacements for _, leaf in leaves(tree, "")):
        return tree
    if id(tree) in replacements:
        return replacements[id(tree)]
    if isinstance(tree, dict):  # JAX would sort its keys
        changed = copy.copy(tree)
        changed.update({key: with_leaves(part, replacements) for key, part in tree.items()})
        return changed
    is_part = lambda node: node is not tree
    return jax.tree.map(lambda part: with_leaves(part, replacements), tree, is_leaf=is_part)
