"""Source for a call in which each process passes and receives only its own slice."""

from collections.abc import Sequence

import jax
import numpy as np

from ..call import Call
from . import prefixes
from .source import Body
from .source import call as call_of


def convert_at_edges(body: Body, call: Call, specs: Sequence[str]) -> None:
    """`specs` has the source of a spec on `mesh` for each leaf of the arguments."""
    statements = [
        "# Each process passes and receives its own slice, and jit works on whole arrays.",
        *_joining(body, call, specs),
        f"results = {body.current}(*args, **kwargs)",
        "to_local = multihost_utils.global_array_to_host_local_array",
        "return jax.tree.map(lambda x: to_local(x, mesh, x.sharding.spec), results)",
    ]
    body.define("on_slices", statements, "*args, **kwargs")


def _joining(body: Body, call: Call, specs: Sequence[str]) -> list[str]:
    try:
        prefix = prefixes.prefix(call.tree, specs, "P()")
    except prefixes.UnwritablePrefix:
        prefix = None
    are_arrays = all(isinstance(x, jax.Array | np.ndarray) for x in call.leaves)
    if prefix and are_arrays and call.arguments.slots is None:
        to_global = "multihost_utils.host_local_array_to_global_array"
        return [f"args = {call_of(to_global, 'args', 'mesh', prefix)}"]
    body.helpers.add("join")
    table = prefixes.by_ending(
        prefixes.paths_in_call(call.tree, call.arguments.dynamic_slots), specs
    )
    return [f"specs = {table}", "args, kwargs = join((args, kwargs), specs)"]
