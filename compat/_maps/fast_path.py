"""Repeats a call without searching for its program or placing its arguments. See `dispatch`."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import jax
from jax.tree_util import PyTreeDef

from .._resources import thread_resources
from .._seam import at_top_level, trace_context, type_and_place
from .._settings import settings
from . import donation
from .call import Call
from .call_plan import CallPlan


def checks_values() -> bool:
    return jax.config.jax_debug_nans or jax.config.jax_debug_infs  # type: ignore[attr-defined]


class FastPath:
    def __init__(
        self, call: Call, plan: CallPlan, compiled: Callable[..., Any], mesh_identity: object
    ) -> None:
        """Make it before the call runs, while its donated arguments still exist."""
        self._compiled, self._title, self._mesh_identity = compiled, plan.title, mesh_identity
        self._donated = plan.donated if any(plan.donated) else None
        self._circumstances = call.tree, thread_resources.assigned, trace_context()
        self._leaves = type_and_place(call.leaves)

    def accepts(self, tree: PyTreeDef, leaves: Sequence[Any]) -> bool:
        if not at_top_level() or settings.output_gda or checks_values():
            return False
        env, described = thread_resources.assigned, type_and_place(leaves)
        if (tree, env, trace_context()) != self._circumstances or described != self._leaves:
            return False
        # A program's results share these objects, so next time comparing identities will do.
        self._leaves = described
        if self._mesh_identity is not None and self._mesh_identity is not env.physical_mesh:
            return False
        return self._donated is None or not donation.has_twins(leaves)

    def run(self, args: tuple[Any, ...], leaves: Sequence[Any]) -> Any:
        result = self._compiled(*args)
        if self._donated:
            donation.record(compress(leaves, self._donated), self._title)
        return result
