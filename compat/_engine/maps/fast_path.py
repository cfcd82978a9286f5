"""Repeats a call without searching for its program or placing its arguments. See `dispatch`."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from jax.tree_util import default_registry

from ..._jax import at_top_level, debug_infs, debug_nans, trace_context
from ..._settings import settings
from ..resources import thread_resources
from . import donation
from .call import Arguments, Call
from .call_plan import CallPlan

#: From a call's arguments and keywords to its result, or to MISS if the call is another one.
FastPath = Callable[[tuple[Any, ...], dict[str, Any]], Any]
MISS = object()


class Repeatable(NamedTuple):
    function: Callable[..., Any]
    #: Whether some leaves are like those that `function` is for.
    are_alike: Callable[[Sequence[Any]], bool]
    #: Whether `function` refuses other leaves and other options of JAX before it runs. JAX tests
    #: those in C++, in a tenth of our time, so then we look only to tell a refusal from a failure.
    checks_itself: bool


def make_fast_path(
    call: Call, plan: CallPlan, repeatable: Repeatable, mesh_identity: object
) -> FastPath:
    function, are_alike, checks_itself = repeatable
    tree, env, options = call.tree, thread_resources.assigned, trace_context()
    donated, title = plan.donated if any(plan.donated) else None, plan.title

    def leaves_if_alike(args: Sequence[Any]) -> list[Any] | None:
        leaves, structure = default_registry.flatten(args)
        is_alike = structure == tree and trace_context() is options and are_alike(leaves)
        return leaves if is_alike else None

    def fast_path(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs or not at_top_level() or thread_resources.assigned != env:
            return MISS
        if settings.output_gda or debug_nans.value or debug_infs.value:
            return MISS
        if checks_itself:
            try:
                return function(*args)
            except Exception:
                if leaves_if_alike(args) is None:
                    return MISS
                raise
        if (
            mesh_identity is not None
            and mesh_identity is not thread_resources.assigned.physical_mesh
        ):
            return MISS
        leaves = leaves_if_alike(args)
        if leaves is None or (donated and donation.has_twins(leaves)):
            return MISS
        result = function(*args)
        if donated:
            donation.record(compress(leaves, donated), title)
        return result

    return fast_path


def after_splitting(
    fast_path: FastPath, split: Callable[..., Arguments], like: Arguments
) -> FastPath:
    """For a call with keywords or static arguments, whose fast path takes the dynamic ones."""
    slots, static = like.slots, like.static

    def splitting(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arguments = split(args, kwargs)
        if arguments.slots != slots or arguments.static != static:
            return MISS
        return fast_path(arguments.dynamic, {})

    return splitting
