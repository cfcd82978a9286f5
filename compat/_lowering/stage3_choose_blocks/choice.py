"""Chooses how many of a name's rows to vectorise together."""

import math
from collections.abc import Hashable

from ... import _seam
from ..stage1_plan.layouts import Layout, Plan, ceil_div
from ..stage2_analyse.analysis import Analysis
from ..stage2_analyse.annotated import AnnotatedJaxpr
from ..stage2_analyse.derivatives import look_ahead, names_that_cannot_loop
from .cost import Hardware, TimeEstimate
from .work import WorkCounter

#: One size for every name that can be looped, or pairs of name and size.
ChunkSize = int | tuple[tuple[Hashable, int], ...] | None

#: A loop must promise this much less time than one block, as the estimate is rough.
_WORTH_A_LOOP = 0.9
#: The largest LAPACK call that stays on its own thread.
_SERIAL_LAPACK_FLOPS = 1 << 16


def with_chunk_size(plan: Plan, body: AnnotatedJaxpr, chunk_size: ChunkSize) -> Plan:
    """Apply the user's own choice."""
    if isinstance(chunk_size, int):
        names = [layout.name for layout in plan.logical if not layout.loops]
        # With no free name, ask for all: the collective then says why that cannot be.
        free = [name for name in names if name not in body.crosses] or names
        chunk_size = tuple((name, chunk_size) for name in free)
    for name, size in chunk_size or ():
        plan = plan.with_chunk(name, size)
    return plan


def choose_blocks(
    plan: Plan, body: AnnotatedJaxpr, hardware: Hardware, for_derivatives: Analysis | None
) -> Plan:
    """Choose where the user has not. `for_derivatives` is given if the map may get any."""
    free = [lay for lay in plan.logical if lay.rows > 1 and lay.chunk is None and not lay.loops]
    whole = names_that_cannot_loop(body)
    for layout in sorted(free, key=lambda layout: -layout.rows):
        if layout.name in whole:
            continue
        block = _best_block(plan, body, layout, hardware)
        if block < layout.rows and for_derivatives:  # only now is it worth tracing the rules
            whole |= look_ahead(for_derivatives, body.ops).needed_whole
        if block < layout.rows and layout.name not in whole:
            plan = plan.with_chunk(layout.name, block)
    return plan


def _best_block(plan: Plan, body: AnnotatedJaxpr, layout: Layout, hardware: Hardware) -> int:
    counter, rows = WorkCounter(plan, layout.name), layout.rows
    widest = hardware.memory_bytes // max(counter.peak_bytes(body), 1)
    can_deadlock = hardware.is_cpu and _seam.LAPACK_BATCHES_CAN_DEADLOCK
    if can_deadlock and (lapack := counter.lapack_flops(body)):
        widest = min(widest, _SERIAL_LAPACK_FLOPS // lapack)
    widest = min(max(widest, 1), rows)
    if not hardware.is_cpu:
        fewest_steps = ceil_div(rows, widest)
        return ceil_div(rows, fewest_steps)
    estimate = TimeEstimate(counter, body, rows, hardware.cores)
    return min(
        (block for block in _candidates(rows) if block <= widest),
        key=lambda block: estimate.nanoseconds(block) * (_WORTH_A_LOOP if block == rows else 1),
    )


def _candidates(rows: int) -> list[int]:
    small = [n for n in range(1, math.isqrt(rows) + 1) if rows % n == 0]
    powers = [1 << n for n in range(rows.bit_length())]
    return sorted({*small, *(rows // n for n in small), *powers})
