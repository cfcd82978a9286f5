"""The private names in pickles of JAX's objects, which differ from one release to the next."""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .array_classes import set_in_shape_struct
from .private import find, lookup, require

_FEATURE = "old pickles"
#: Where one release or another has kept keys and their algorithms.
_KEY_MODULES = ("prng", "random.prng", "random.threefry2x32", "random.rbg")
_LOST_SLOTS = ("named_shape", "vma")
_keys = "random.prng" if find("random.prng:prngs") is not None else "prng"
_threefry = "prng" if _keys == "prng" else "random.threefry2x32"
_Algorithm = lookup(f"{_keys}:PRNGImpl", _FEATURE)
_KeyArray = lookup(f"{_keys}:PRNGKeyArray", _FEATURE)
_algorithms = lookup(f"{_keys}:prngs", _FEATURE)
_reconstruct = lookup("array:_reconstruct_array", _FEATURE)
#: Not `bool`, which would hide Python's from the module that gets it.
_SCALAR_TYPES = [
    name for name, value in vars(jnp).items() if type(value) is type(jnp.int8) and name != "bool"
]
#: By the scalar type of each dtype that is an extension of NumPy's: its flags, and all its state.
_EXTENSION_DTYPES = {
    dtype.type: (dtype.flags, dtype.__reduce__()[2])
    for dtype in (np.dtype(getattr(jnp, name)) for name in _SCALAR_TYPES)
    if dtype.isbuiltin == 2
}


def repair_dtypes(unpickled: Iterable[Any]) -> bool:
    """Unpickling bfloat16 or its like writes the file's flags into the one object that there is, or
    from NumPy 2.6 on into a copy, which is among the `unpickled` objects.

    Those of ml_dtypes 0.2 differ from today's. That changes the hash, and JAX's tables lose it.
    The result says whether any had to be repaired.
    """
    copies = [x for x in unpickled if isinstance(x, np.dtype) and x.type in _EXTENSION_DTYPES]
    dtypes = [*map(np.dtype, _EXTENSION_DTYPES), *copies]
    damaged = [dtype for dtype in dtypes if dtype.flags != _EXTENSION_DTYPES[dtype.type][0]]
    for dtype in damaged:
        dtype.__setstate__(_EXTENSION_DTYPES[dtype.type][1])  # type: ignore[attr-defined]
    return bool(damaged)


def _reconstruct_array(today: Callable, make: Any, args: tuple, state: tuple, aval: dict) -> Any:
    """What a pickle calls to make an array. Its `aval` once had a `named_shape` too."""
    repair_dtypes(state)
    return today(make, args, state, {"weak_type": aval["weak_type"]})


def reconstruct_array(make: Callable, arguments: tuple, state: tuple, aval: dict) -> jax.Array:
    """Rebuild an array from the parts that another release of JAX pickled."""
    return _reconstruct_array(_reconstruct, make, arguments, state, aval)


def _set_key_state(key: Any, state: dict) -> None:
    state = {name.lstrip("_"): value for name, value in state.items()}
    # The algorithm's record has gained fields, so its tag is not always in the same one.
    tags = [field for field in state["impl"] if isinstance(field, str)]
    known = (algorithm for algorithm in _algorithms.values() if algorithm.tag in tags)
    key.__init__(next(known, state["impl"]), state.get("base_array", state.get("keys")))
    key._consumed = state.get("consumed", False)


def _set_shape_state(shape: jax.ShapeDtypeStruct, state: tuple) -> None:
    attributes, slots = state
    vars(jax.ShapeDtypeStruct)["__init__"](shape, slots["shape"], slots["dtype"])
    for name, value in {**(attributes or {}), **slots}.items():
        if name not in _LOST_SLOTS or name in jax.ShapeDtypeStruct.__slots__:
            set_in_shape_struct(shape, name, value)


def _partition_spec(partitions: tuple, unreduced: Any, reduced: Any) -> Any:
    options = {"unreduced": unreduced, "reduced": reduced} if unreduced or reduced else {}
    return jax.sharding.PartitionSpec(*partitions, **options)


def functions_to_replace() -> Iterator[tuple[tuple[Any, str], Callable]]:
    """Each owner and name, and its replacement, which gets today's function and the arguments."""
    require(_reconstruct, _Algorithm, _KeyArray)
    count = len(_Algorithm._fields)  # a later release has more
    yield (find("array"), "_reconstruct_array"), _reconstruct_array
    yield (_Algorithm, "__new__"), lambda new, cls, *all, **named: new(cls, *all[:count], **named)


def attributes_to_set() -> Iterator[tuple[Any, str, Any]]:
    """Each owner, name and value that has to be set before a pickle of any release can load."""
    yield _KeyArray, "__setstate__", _set_key_state
    yield jax.ShapeDtypeStruct, "__setstate__", _set_shape_state
    moved: list[tuple[str, dict]] = [
        (_keys, {"PRNGKeyArrayImpl": _KeyArray}),
        # Any value will do, as `_set_key_state` takes only the tag from an algorithm's record.
        (_threefry, {"threefry_raw_bits": None}),
        ("api", {"ShapeDtypeStruct": jax.ShapeDtypeStruct}),
        ("partition_spec", {"unpickle_pspec": _partition_spec}),
        ("sharding", {"PartitionSpec": jax.sharding.PartitionSpec}),
        ("numpy.lax_numpy", {name: getattr(jnp, name) for name in _SCALAR_TYPES}),
    ]
    for path, names in moved:
        module = lookup(path, _FEATURE)
        yield from (
            (module, name, value) for name, value in names.items() if name not in vars(module)
        )


def modules_to_add() -> Iterator[ModuleType]:
    """The modules about keys that this release lacks. Each serves the names of those it has."""
    present = [module for path in _KEY_MODULES if (module := sys.modules.get(f"jax._src.{path}"))]

    def serve(name: str) -> Any:
        for module in present:
            if not name.startswith("__") and name in vars(module):
                return vars(module)[name]
        raise AttributeError(name)

    for path in _KEY_MODULES:
        if f"jax._src.{path}" not in sys.modules:
            module = importlib.util.module_from_spec(ModuleSpec(f"jax._src.{path}", None))
            vars(module)["__getattr__"] = serve
            yield module
