"""The private names in pickles of JAX's objects, which differ from one release to the next."""

import functools
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from .private import find, lookup

_FEATURE = "old pickles"
#: Where one release or another has kept keys and their algorithms.
_KEY_MODULES = ("prng", "random.prng", "random.threefry2x32", "random.rbg")
_keys = "random.prng" if find("random.prng") else "prng"
_KeyArray = lookup(f"{_keys}:PRNGKeyArray", _FEATURE)
_algorithms = lookup(f"{_keys}:prngs", _FEATURE)
_reconstruct = lookup("array:_reconstruct_array", _FEATURE)
_SCALAR_TYPES = [name for name, value in vars(jnp).items() if type(value) is type(jnp.float32)]


@functools.wraps(_reconstruct, updated=())
def reconstruct_array(make: Callable, arguments: tuple, state: tuple, aval: dict) -> jax.Array:
    """What a pickle calls to make an array. Its `aval` once had a `named_shape` too."""
    return _reconstruct(make, arguments, state, {"weak_type": aval["weak_type"]})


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
        name = "_sharding" if name == "sharding" and hasattr(shape, "_sharding") else name
        if name != "named_shape":
            object.__setattr__(shape, name, value)


def attributes_for_pickles() -> Iterator[tuple[Any, str, Any]]:
    """Each owner, name and value that has to be set before a pickle of any release can load."""
    yield find("array"), "_reconstruct_array", reconstruct_array
    yield _KeyArray, "__setstate__", _set_key_state
    yield jax.ShapeDtypeStruct, "__setstate__", _set_shape_state
    moved = {
        _keys: {"PRNGKeyArrayImpl": _KeyArray},
        "api": {"ShapeDtypeStruct": jax.ShapeDtypeStruct},
        "sharding": {"PartitionSpec": jax.sharding.PartitionSpec},
        "numpy.lax_numpy": {name: getattr(jnp, name) for name in _SCALAR_TYPES},
    }
    for path, names in moved.items():
        module = lookup(path, _FEATURE)
        yield from ((module, name, value) for name, value in names.items() if name not in vars(module))


class _AlgorithmOfLaterRelease:
    """Takes more fields than this release's record has. `_set_key_state` needs only the tag."""

    def __new__(cls, *fields: Any) -> Any:
        return fields


def modules_for_pickles() -> Iterator[ModuleType]:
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
            vars(module).update(__getattr__=serve, threefry_raw_bits=None)
            if path != "prng":
                vars(module)["PRNGImpl"] = _AlgorithmOfLaterRelease
            yield module
