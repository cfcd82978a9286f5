"""A map under a transform, where a derivative may need another plan than the value does.

A loop shows a custom rule only one block at a time, so a derivative may have to do without it. And
padding rows have to be kept out of it, which costs time that the value need not spend.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax

from .... import _jax
from ..jaxprs import does_more_than_print
from ..stage1_plan.layouts import Names, Plan, mesh_axes
from ..stage2_analyse.annotated import Trait
from ..stage2_analyse.derivatives import look_ahead, of_some
from .context import UNDER_TRANSFORMS
from .custom_rules import moved_tangents
from .named_map import NamedMap


def run_transformed(
    named_map: NamedMap, consts: Sequence[Any], args: Sequence[Any], only_staged: bool
) -> list[Any]:
    """`only_staged` says that nothing but `jit` and its like encloses the call, so far."""
    exact = _for_derivatives(named_map)
    # A custom_jvp takes the derivative by another route than the one that hangs the leak checker.
    avoids_hang = _jax.LEAK_CHECKER_CAN_HANG and jax.config.jax_check_tracer_leaks
    if (exact is named_map and not avoids_hang) or not _can_wait(named_map, only_staged):
        return exact.run(consts, args, UNDER_TRANSFORMS)

    def run(which: NamedMap, operands: list[Any]) -> list[Any]:
        return which.run(operands[:count], operands[count:], UNDER_TRANSFORMS)

    def rule(primals: Any, tangents: Any) -> Any:
        moved = moved_tangents(tangents[0])
        function = of_some(lambda operands: run(exact, operands), primals[0], list(moved))
        with _jax.no_ambient_mesh():
            return jax.jvp(function, [primals[0][i] for i in moved], list(moved.values()))

    count = len(consts)
    switching = jax.custom_jvp(lambda operands: run(named_map, operands))
    switching.defjvp(rule, symbolic_zeros=True)
    return switching([*consts, *args])


def _can_wait(named_map: NamedMap, only_staged: bool) -> bool:
    """Whether a custom_jvp around the map can put off the change of plan until it is needed."""
    if does_more_than_print(named_map.body.jaxpr):  # which JAX allows in no custom_jvp
        return False
    if not named_map.body.traits & Trait.CUSTOM_VJP:
        return True
    # Neither vmap nor an enclosing map can take the jvp of a custom_vjp. Only a loop's saving of
    # memory is worth the risk that one comes later.
    return only_staged and any(layout.steps > 1 for layout in named_map.plan.logical)


def _for_derivatives(named_map: NamedMap) -> NamedMap:
    """The same map if its layout will do."""
    plan, body = named_map.plan, named_map.body
    is_nested = named_map.mesh is None and bool(plan.mesh_shape)
    exact = replace(named_map, freezes_padding=True) if plan.padded else named_map
    if is_nested or any(layout.steps > 1 for layout in plan.logical):
        outlook = look_ahead(named_map.analysis, body.ops)
        for layout in plan.logical:
            if layout.name in outlook.needed_whole and layout.steps > 1:
                plan = plan.with_chunk(layout.name, None)
        if is_nested and _shares_across_devices(plan, outlook.shared):
            # The enclosing map would add up the parts of a shared cotangent a second time.
            for layout in plan.logical:
                plan = plan.with_layout(layout.on_one_device())
            plan = plan.using_only(mesh_axes(plan.ordered(body.mentions)))
    return exact if plan is named_map.plan else replace(exact, plan=plan)


def _shares_across_devices(plan: Plan, shared: Names) -> bool:
    return any(layout.mesh_axes and layout.name in shared for layout in plan.logical)
