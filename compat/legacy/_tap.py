"""The primitive behind `id_tap`.

`jax.debug.callback` would do but for vmap, where it calls once per row. A tap is called once,
with the whole batch and a note of where the batch dimensions are.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

_tap_p = Primitive("id_tap")
_tap_p.multiple_results = True


def tap(function: Callable, arg: Any, device_id: Any = None) -> None:
    """Given the id of a device, `function` gets that device too."""
    leaves, structure = jax.tree.flatten(arg)

    def receive(transforms: tuple, number: Any, *leaves: Any) -> None:
        device = {"device": device_with_id(number)} if tells_device else {}
        function(structure.unflatten(map(np.asarray, leaves)), transforms, **device)

    tells_device = device_id is not None  # `receive` outlives the trace, so it must hold no tracer
    operands = map(jax.numpy.asarray, [device_id if tells_device else np.int32(0), *leaves])
    _tap_p.bind(*operands, receive=receive, batch_dims=())


def device_with_id(number: Any) -> jax.Device:
    return next(d for d in jax.local_devices() if d.id == np.ravel(number)[0])


def _call_back(*leaves: Any, receive: Callable, batch_dims: tuple) -> list:
    transforms = tuple(("batch", {"batch_dims": dims[1:]}) for dims in batch_dims)
    jax.debug.callback(lambda *values: receive(transforms, *values), *leaves)
    return []


def _effects(*avals: Any, **params: Any) -> tuple[list, Any]:
    return [], jax.make_jaxpr(lambda: _call_back(**params))().effects


def _batch(leaves: Any, dims: Any, *, receive: Callable, batch_dims: tuple) -> tuple[list, list]:
    return _tap_p.bind(*leaves, receive=receive, batch_dims=(*batch_dims, tuple(dims))), []


_tap_p.def_impl(_call_back)
_tap_p.def_effectful_abstract_eval(_effects)
mlir.register_lowering(_tap_p, mlir.lower_fun(_call_back, multiple_results=True))
batching.primitive_batchers[_tap_p] = _batch
ad.primitive_jvps[_tap_p] = lambda primals, _, **params: (_tap_p.bind(*primals, **params), [])
