"""An eager grad or vmap around a map that takes and gives this process's slices. Only pmap does.

JAX has primitives for the two conversions, but each counts as its own transpose, so no gradient
gets through them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching
from jax.sharding import NamedSharding, PartitionSpec

from ... import _jax
from . import hosts, placement
from .call_plan import CallPlan

_convert_p = Primitive("compat_host_local")


def run_traced(
    function: Callable[..., Any], plan: CallPlan, lifted: Sequence[Any], leaves: Sequence[Any]
) -> Any:
    inputs: Sequence[Any] = plan.arguments.shardings
    outputs: Sequence[Any] = plan.results.shardings
    whole = [*lifted, *(x for x, sharding in zip(leaves, inputs) if not any(sharding.spec))]
    if any(isinstance(x, _jax.Tracer) for x in whole) or not all(any(s.spec) for s in outputs):
        # Its gradient was a sum over one process's rows, and would now be over all.
        raise NotImplementedError(
            f"{plan.title} spans several processes, so it can be transformed only with respect to "
            "mapped arguments and results. Take the gradient inside it, or replicate the "
            "argument along the mapped axis."
        )
    leaves = [_convert(jnp.asarray(x), s, to_global=True) for x, s in zip(leaves, inputs)]
    results = jax.tree.leaves(function(lifted, leaves))
    return plan.results.tree.unflatten(
        _convert(x, sharding, to_global=False) for x, sharding in zip(results, outputs)
    )


def _convert(x: Any, sharding: NamedSharding, to_global: bool) -> Any:
    return _convert_p.bind(x, sharding=sharding, to_global=to_global)


def _run(x: Any, *, sharding: NamedSharding, to_global: bool) -> Any:
    if to_global:
        return hosts.to_global(x, hosts.global_aval(x, sharding).shape, sharding, donated=False)
    return hosts.to_local(placement.place(x, sharding, False))


def _type(aval: Any, *, sharding: NamedSharding, to_global: bool) -> Any:
    if to_global:
        return _jax.ShapedArray(hosts.global_aval(aval, sharding).shape, aval.dtype)
    return _jax.ShapedArray(hosts.local_shape(aval.shape, sharding), aval.dtype)


def _transpose(cotangent: Any, _: Any, *, sharding: NamedSharding, to_global: bool) -> list[Any]:
    return [_convert(cotangent, sharding, not to_global)]


def _batch(
    operands: Sequence[Any], dims: Sequence[int], *, sharding: NamedSharding, to_global: bool
) -> tuple[Any, int]:
    batched = NamedSharding(sharding.mesh, PartitionSpec(None, *sharding.spec))
    return _convert(jnp.moveaxis(operands[0], dims[0], 0), batched, to_global), 0


_convert_p.def_impl(_run)
_convert_p.def_abstract_eval(_type)
ad.deflinear2(_convert_p, _transpose)
batching.primitive_batchers[_convert_p] = _batch
