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


def tap(function: Callable, arg: Any) -> None:
    leaves, structure = jax.tree.flatten(arg)

    def receive(transforms: tuple, *leaves: Any) -> None:
        function(structure.unflatten(map(np.asarray, leaves)), transforms)

    _tap_p.bind(*map(jax.numpy.asarray, leaves), receive=receive, batch_dims=())


def _call_back(*leaves: Any, receive: Callable, batch_dims: tuple) -> list:
    transforms = tuple(("batch", {"batch_dims": dims}) for dims in batch_dims)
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
