"""Arrays that are not tied to their device, and `jit`'s refusal of those that are."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .arrays import on_device
from .private import find, lookup, require
from .tracing import ShapedArray

_put = lookup("interpreters.pxla:batched_device_put", "rows of the maps' results")
_jit_call = lookup("pjit:_pjit_call_impl_python", "results of the maps that meet other arrays")
_Mismatch = find("interpreters.pxla:DeviceAssignmentMismatchError") or lookup(
    "stages:DeviceAssignmentMismatchError", "results of the maps that meet other arrays"
)

#: From a call's arguments, their declared shardings and its jaxpr, to others to try, or None.
Retry = Callable[[Sequence[Any], Sequence[Any], Any], Sequence[Any] | None]


def buffers_of(array: Any) -> Sequence[Any]:
    """An array for each of its devices, in their order. `addressable_shards` is far slower."""
    return array._arrays


def uncommitted(array: Any, weak_type: bool = False) -> Any:
    """The same buffer on its one device, but `jit` may move it."""
    return adopt(array, array, weak_type)


def adopt(value: Any, beside: Any, weak_type: bool) -> Any:
    """An uncommitted array on the device of `beside`. A CPU shares an aligned NumPy array."""
    devices = beside.sharding._device_assignment
    aval, sharding = _type_and_place(value.shape, value.dtype, weak_type, devices[0])
    return _put(aval, sharding, [value], devices, False)


@functools.lru_cache(maxsize=4096)
def _type_and_place(shape: Any, dtype: Any, weak_type: bool, device: Any) -> tuple[Any, Any]:
    return ShapedArray(shape, dtype, weak_type=weak_type), on_device(device)


def retrying_jit(retry: Retry) -> tuple[Callable[..., Any], tuple[Any, str]]:
    """A replacement, and the owner and name of the function that it is for, so that `retry` sees
    each call with mixed devices.

    Eager operations are jitted too. A call that JAX has compiled before never comes this way.
    """
    require(_jit_call, _Mismatch)

    def call(today: Callable, /, *args: Any, **params: Any) -> Any:
        try:
            return today(*args, **params)
        except _Mismatch:
            others = retry(args, params["in_shardings"], params["jaxpr"])
            if others is None:
                raise
        results, _, *rest = today(*others, **params)
        return results, None, *rest  # with no executable, it is not cached for those arguments

    return call, (sys.modules[_jit_call.__module__], _jit_call.__name__)
