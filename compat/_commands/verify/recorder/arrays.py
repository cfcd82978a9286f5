"""Finds the arrays in a call's arguments, and reads those of any JAX release."""

from __future__ import annotations

import contextlib
import re
import sys
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

#: The step of a path into a `jax.tree_util.Partial`.
IN_PARTIAL = "<Partial>"


def leaves(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path. A list counts as a tuple, and any mapping as a dict."""
    if _is_pullback(tree):
        return  # what it holds is JAX's own business
    parts = children(tree)
    if len(parts) == 1 and parts[0] is tree:
        yield path, tree
    elif isinstance(tree, Mapping):
        for key in sorted(tree, key=repr):
            yield from leaves(tree[key], f"{path}[{key!r}]")
    else:
        for step, part in zip(_steps(tree, parts), parts):
            yield from leaves(part, path + step)


def children(node: Any) -> list[Any]:
    """Just the node itself, if it is a leaf."""
    try:
        return sys.modules["jax"].tree_util.tree_flatten(node, lambda each: each is not node)[0]
    except (TypeError, ValueError):  # keys that cannot be sorted, in an argument that JAX passes on
        return list(node.values()) if isinstance(node, Mapping) else [node]


def _is_pullback(node: Any) -> bool:
    if not isinstance(node, sys.modules["jax"].tree_util.Partial):
        return type(node).__name__ == "VJP"
    while hasattr(node, "func") or hasattr(node, "fun"):
        node = node.func if hasattr(node, "func") else node.fun
    name = f"{getattr(node, '__module__', '')}.{getattr(node, '__qualname__', '')}"
    is_jaxs = re.match(r"(jax|compat|_jax_compat)\..*(vjp|linearize)", name)
    return bool(is_jaxs) or "._watched_pullback." in name


def _steps(node: Any, parts: list[Any]) -> list[str]:
    if isinstance(node, sys.modules["jax"].tree_util.Partial):
        return [f"{IN_PARTIAL}.args", f"{IN_PARTIAL}.keywords"]
    fields = getattr(node, "_fields", None) or getattr(node, "__dataclass_fields__", ())
    fields = [name for name in fields if any(getattr(node, name, node) is part for part in parts)]
    if len(fields) == len(parts) and all(getattr(node, f) is p for f, p in zip(fields, parts)):
        return [f".{name}" for name in fields]
    return [f"[{number}]" for number in range(len(parts))]


def is_traced(leaf: Any) -> bool:
    return isinstance(leaf, sys.modules["jax"].core.Tracer)


def as_array(leaf: Any) -> Any:
    """None for what holds no numbers, such as a static argument."""
    jax = sys.modules["jax"]
    if isinstance(leaf, (bool, int, float, complex, np.generic, np.ndarray)):
        leaf = np.asarray(leaf)
        is_text = leaf.dtype.kind in "OSUMm" or leaf.dtype.fields is not None
        return (
            None if is_text else leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype), copy=False)
        )
    if not any(hasattr(type(leaf), name) for name in ("block_until_ready", "local_shards")):
        return None
    return jax.random.key_data(leaf) if str(leaf.dtype).startswith("key") else leaf


def _shards(array: Any) -> dict[tuple[tuple[int, int], ...], Any]:
    """Each distinct buffer that this process holds, by its range in each dimension."""
    kind = type(array)
    is_local = "Global" not in kind.__name__ and getattr(array, "is_fully_addressable", True)
    if is_local and np.prod(array.shape) < 1 << 16:  # then listing the shards costs the most
        parts = [((), array)]
    elif "ShardedDeviceArray" in kind.__name__:
        parts = list(zip(array.indices, array.device_buffers))
    elif hasattr(kind, "addressable_shards") or hasattr(kind, "local_shards"):
        shards = getattr(array, "addressable_shards", None) or array.local_shards
        parts = [(shard.index, shard.data) for shard in shards]
    else:
        parts = [((), array)]
    return {box_of(index, array.shape): buffer for index, buffer in reversed(parts)}


def box_of(index: Any, shape: Any) -> tuple[tuple[int, int], ...]:
    index = index if isinstance(index, tuple) else (index,)
    index += (slice(None),) * (len(shape) - len(index))
    return tuple(
        at.indices(size)[:2] if isinstance(at, slice) else (int(at), int(at) + 1)
        for at, size in zip(index, shape)
    )


def place_of(box: Any, boxes: Any) -> tuple[slice, ...]:
    """Where one of a process's shards lies when they are put together with no gaps."""
    place = []
    for dim, (start, stop) in enumerate(box):
        before = sum(end - at for at, end in {other[dim] for other in boxes} if at < start)
        place.append(slice(before, before + stop - start))
    return tuple(place)


def on_host(array: Any) -> np.ndarray:
    """A copy of all that this process holds of an array. Equal rows share their memory."""
    if not np.prod(array.shape):
        return np.zeros(array.shape, array.dtype)
    shards = _shards(array)
    parts = {box: _read(buffer, box) for box, buffer in shards.items()}
    places = [place_of(box, parts) for box in parts]
    shape = tuple(max(at.stop for at in dim) for dim in zip(*places))
    if all(part.shape[1:] == shape[1:] for part in parts.values()) and np.prod(shape[1:]) > 256:
        rows = (row for part in parts.values() for row in part)
        first = next(rows)
        if all(have_same_bits(first, row) for row in rows):  # as pmap's weights have
            return np.broadcast_to(first.copy(), shape)
    whole = np.zeros(shape, array.dtype)
    for place, part in zip(places, parts.values()):
        whole[place] = part
    return whole


def _read(buffer: Any, box: Any) -> np.ndarray:
    values = np.asarray(buffer)
    # An old JAX would keep this for good, which doubles the memory.
    with contextlib.suppress(AttributeError, TypeError):
        buffer._npy_value = None
    return values.reshape([stop - start for start, stop in box])


def distinct_rows(values: np.ndarray) -> np.ndarray:
    """Only the first row, if `on_host` has found them all equal."""
    return values[:1] if values.ndim > 1 and values.strides[0] == 0 else values


def bytes_of(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def have_same_bits(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = bytes_of(first), bytes_of(second)
    if len(first) % 8 == 0 and len(first) == len(second):  # words are compared much faster
        first, second = first.view(np.uint64), second.view(np.uint64)
    return np.array_equal(first[:64], second[:64]) and np.array_equal(first, second)


class ByIdentity:
    """What is known of device arrays, for as long as they live."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Any]] = {}

    def get(self, array: Any) -> Any:
        return self._known.get(id(array), (None, None))[1]

    def put(self, array: Any, known: Any) -> None:
        key = id(array)
        if not isinstance(array, np.ndarray):  # which could be changed in place
            with contextlib.suppress(TypeError):
                self._known[key] = weakref.ref(array, lambda _: self._known.pop(key, None)), known
