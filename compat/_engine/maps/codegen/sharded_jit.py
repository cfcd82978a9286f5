"""The port of a pjit: `jit` with NamedShardings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh, NamedSharding

from ..call import Call
from ..call_plan import CallPlan
from ..trees import leaf_paths
from . import meshes, prefixes
from .obstacles import NoPlainForm
from .signature import jit_options
from .source import Body
from .source import call as call_of

#: A prefix with more entries than this reads better as a table.
_LONGEST_PREFIX = 12


def write_sharded_jit(call: Call, plan: CallPlan, moves_inputs: bool) -> tuple[Body, Any]:
    """Also gives the mesh, or None."""
    body, mesh = Body(), _mesh_of(plan)
    if mesh:
        body.add(meshes.default_mesh(mesh))
    inputs, outputs = plan.arguments.shardings, plan.results.shardings
    options = jit_options(call, plan) | {"keep_unused": "True" if plan.keep_unused else None}
    has_keywords = "static_argnames" in options or str in map(type, call.arguments.dynamic_slots)
    try:
        in_prefix = prefixes.prefix(plan.arguments.tree, _entries("on", inputs), "None")
        out_prefix = prefixes.prefix(plan.results.tree, _entries("on", outputs), "None")
        is_short = max(in_prefix.count("on("), out_prefix.count("on(")) <= _LONGEST_PREFIX
    except prefixes.UnwritablePrefix:
        is_short = False
    if is_short and not (any(inputs) and (has_keywords or moves_inputs)):
        for side, text in (("in_shardings", in_prefix), ("out_shardings", out_prefix)):
            if text != "None":
                body.add(f"{side} = {text}")
                body.helpers.add("on")
                options = {**options, side: side}
    else:  # a constraint also takes an input that is sharded otherwise
        paths = prefixes.paths_in_call(call.tree, call.arguments.dynamic_slots)
        out_paths = leaf_paths(plan.results.tree)
        body.add(f"in_specs = {prefixes.by_ending(paths, _entries('P', inputs))}")
        body.add(f"out_specs = {prefixes.by_ending(out_paths, _entries('P', outputs))}")
        body.helpers.add("constrain")
        statements = [
            "args, kwargs = constrain((args, kwargs), in_specs)",
            "return constrain(fun(*args, **kwargs), out_specs)",
        ]
        body.define("constrained", statements, "*args, **kwargs")
    body.assign("jitted", call_of("jax.jit", body.current, **options))
    return body, mesh


def argument_specs(plan: CallPlan) -> list[str]:
    return [meshes.spec("P", tuple(getattr(s, "spec", ()))) for s in plan.arguments.shardings]


def _entries(function: str, shardings: Sequence[Any]) -> list[str]:
    specs = (tuple(getattr(sharding, "spec", ())) for sharding in shardings)
    return [meshes.spec(function, spec) if s else "None" for s, spec in zip(shardings, specs)]


def _mesh_of(plan: CallPlan) -> Any:
    declared = [s for s in (*plan.arguments.shardings, *plan.results.shardings) if s is not None]
    found = {
        s.mesh if isinstance(s, NamedSharding) else Mesh(np.array([*s.device_set]), ("device",))
        for s in declared
    }
    if len(found) > 1 or any(not hasattr(s, "spec") and s.num_devices > 1 for s in declared):
        raise NoPlainForm(
            plan,
            f"its shardings, at {plan.made_at}, are not all on one mesh",
            "Write each as a NamedSharding of one mesh, as MIGRATION.md shows",
        )
    return next(iter(found), plan.mesh)
