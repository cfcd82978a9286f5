"""Chooses how many of a name's rows to vectorise together, where the user has not said."""

import math
from collections.abc import Hashable

from .. import _seam
from .control_flow import is_opaque
from .cost import Estimate, Hardware
from .custom_rules import rule_flows
from .demands import Survey
from .flow import Flow, Trait, union
from .plan import Layout, Plan
from .position import Position

#: A loop must promise this much less time than one block, as the estimate is rough.
_WORTH_A_LOOP = 0.9
#: The largest LAPACK call that stays on its own thread.
_SERIAL_LAPACK_FLOPS = 1 << 16
_CUSTOM_CALLS = ("custom_jvp_call", "custom_vjp_call")


def choose_blocks(at: Position, flow: Flow, hardware: Hardware) -> Plan:
    plan = at.plan
    free = [lay for lay in plan.logical if lay.rows > 1 and lay.chunk is None and not lay.loops]
    for layout in sorted(free, key=lambda layout: -layout.rows):
        if layout.name in flow.crosses:
            continue
        block = _best_block(plan, flow, layout, hardware)
        if block < layout.rows and _can_loop(at, flow, layout.name):
            plan = plan.with_chunk(layout.name, block)
    return plan


def _best_block(plan: Plan, flow: Flow, layout: Layout, hardware: Hardware) -> int:
    survey, rows = Survey(plan, layout.name), layout.rows
    widest = hardware.memory_bytes // max(survey.peak_bytes(flow), 1)
    if (
        hardware.is_cpu
        and _seam.LAPACK_BATCHES_CAN_DEADLOCK
        and (lapack := survey.lapack_flops(flow))
    ):
        widest = min(widest, _SERIAL_LAPACK_FLOPS // lapack)
    widest = min(max(widest, 1), rows)
    if not hardware.is_cpu:
        return -(-rows // -(-rows // widest))  # equal blocks, as few as fit
    estimate = Estimate(survey, flow, rows, hardware.cores)
    return min(
        (block for block in _candidates(rows) if block <= widest),
        key=lambda block: estimate.nanoseconds(block) * (_WORTH_A_LOOP if block == rows else 1),
    )


def _candidates(rows: int) -> list[int]:
    small = [n for n in range(1, math.isqrt(rows) + 1) if rows % n == 0]
    powers = [1 << n for n in range(rows.bit_length())]
    return sorted({*small, *(rows // n for n in small), *powers})


def _can_loop(at: Position, flow: Flow, name: Hashable, order: int = 2) -> bool:
    """Also looks into the custom rules that derivatives up to `order` from outside would run."""
    if name in flow.crosses:
        return False
    for step in flow.walk():
        if is_opaque(step) and name in step.mentions:
            return False
        if order and at.rewrites & Trait.CUSTOM_JVP and step.kind in _CUSTOM_CALLS:
            # A rule need not be linear, so it must get the cotangent of all rows, not a block's.
            if step.kind == "custom_vjp_call" and name not in union(step.outputs):
                return False
            try:
                rules = rule_flows(at, step)
            except Exception:  # the user's rule may never be needed, so it must not fail the call
                return False
            if not all(_can_loop(at, rule, name, order - 1) for rule in rules):
                return False
    return True
