"""Repeats a call without searching for its program or placing its arguments. See `dispatch`."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from jax.tree_util import default_registry

from .._resources import thread_resources
from .._seam import at_top_level, debug_infs, debug_nans, trace_context
from .._settings import settings
from . import donation
from .call import Call
from .call_plan import CallPlan

#: From a call's positional arguments to its result, or to MISS if the call is another one.
FastPath = Callable[[Sequence[Any]], Any]
MISS = object()


def make_fast_path(
    call: Call,
    plan: CallPlan,
    are_alike: Callable[[Sequence[Any]], bool],
    compiled: Callable[..., Any],
    mesh_identity: object,
) -> FastPath:
    """It is one closure, since each further Python call would show in a tiny function's time."""
    flatten = default_registry.flatten
    circumstances = call.tree, thread_resources.assigned, trace_context()
    donated, title = plan.donated if any(plan.donated) else None, plan.title

    def fast_path(args: Sequence[Any]) -> Any:
        if not at_top_level() or settings.output_gda or debug_nans.value or debug_infs.value:
            return MISS
        (leaves, tree), env = flatten(args), thread_resources.assigned
        if (tree, env, trace_context()) != circumstances or not are_alike(leaves):
            return MISS
        if mesh_identity is not None and mesh_identity is not env.physical_mesh:
            return MISS
        if donated is None:
            return compiled(*args)
        if donation.has_twins(leaves):
            return MISS
        result = compiled(*args)
        donation.record(compress(leaves, donated), title)
        return result

    return fast_path
