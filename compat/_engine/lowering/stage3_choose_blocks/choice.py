"""Chooses how many of a name's rows to vectorise together.

All of them, unless the body shows strong evidence against that. The choice depends on nothing but
the body, the kind of device and the release of JAX, so every machine and every host makes the same.
"""

from collections.abc import Hashable, Sequence

from .... import _jax
from ..stage1_plan.layouts import Layout, Plan, ceil_div
from ..stage2_analyse.analysis import Analysis
from ..stage2_analyse.annotated import AnnotatedJaxpr, walk
from ..stage2_analyse.derivatives import look_ahead, names_that_cannot_loop
from .work import RowWork

MEASURE = "measure"
#: One size for every name that can be looped, pairs of name and size, or MEASURE.
ChunkSize = int | str | tuple[tuple[Hashable, int], ...] | None

#: The most that a block's temporaries may take.
_MEMORY_BYTES = 4 << 30
#: The largest LAPACK call that stays on its own thread.
_SERIAL_LAPACK_FLOPS = 1 << 16

# These were set by the benchmark `tuning`. After a change, held_out_set.py is no test.
#: What stays in a core's own cache, and temporaries that are far beyond any.
_CACHE_BYTES, _FAR_BEYOND_CACHE_BYTES = 1 << 20, 8 << 20
#: From here on a row has enough to do to go by itself: in a branch or a trip, and in products.
_HEAVY_ROW_BYTES, _LARGE_PRODUCT_BYTES = 8 << 10, 64 << 10
#: XLA's FFT works on several rows at once.
_FFT_ROWS = 64
#: A loop with fewer trips gains little from finding its state in the cache.
_MANY_TRIPS = 4
#: Up to so many pairs of channels, XLA's own code for a convolution beats its library's.
_NARROW_CONVOLUTION = 8
#: For `SHORT_SUMS_ARE_SLOW_IN_BULK`: so many terms, in rows this small, and this many of those.
_SHORT_SUM, _TINY_ROW_BYTES, _BULK_ROWS = 4, 64, 4096


def with_chunk_size(plan: Plan, body: AnnotatedJaxpr, chunk_size: ChunkSize) -> Plan:
    """Apply the user's own choice."""
    if isinstance(chunk_size, int):
        names = [layout.name for layout in plan.logical if not layout.loops]
        # With no free name, ask for all: the collective then says why that cannot be.
        free = [name for name in names if name not in body.crosses] or names
        chunk_size = tuple((name, chunk_size) for name in free)
    for name, size in chunk_size if isinstance(chunk_size, tuple) else ():
        plan = plan.with_chunk(name, size)
    return plan


def free_layouts(plan: Plan, body: AnnotatedJaxpr) -> list[Layout]:
    """The names whose blocks are ours to choose, the one with most rows first."""
    whole = names_that_cannot_loop(body)
    unset = (lay for lay in plan.logical if lay.rows > 1 and lay.chunk is None and not lay.loops)
    return sorted((lay for lay in unset if lay.name not in whole), key=lambda lay: -lay.rows)


def choose_blocks(
    plan: Plan,
    body: AnnotatedJaxpr,
    free: Sequence[Layout],
    is_cpu: bool,
    for_derivatives: Analysis | None,
) -> Plan:
    """`for_derivatives` is given if the map may get any."""
    for layout in free:
        work = RowWork(plan, layout.name, body)
        wanted = _wanted_on_cpu(work, layout.rows) if is_cpu else layout.rows
        block = _even(layout.rows, min(wanted, _widest(work, is_cpu)))
        if block == layout.rows:
            continue
        # Only now is it worth tracing the rules.
        if not (
            for_derivatives and layout.name in look_ahead(for_derivatives, body.ops).needed_whole
        ):
            plan = plan.with_chunk(layout.name, block)
    return plan


def widest_block(plan: Plan, body: AnnotatedJaxpr, name: Hashable, is_cpu: bool) -> int:
    return _widest(RowWork(plan, name, body), is_cpu)


def blocks_to_try(plan: Plan, body: AnnotatedJaxpr, layout: Layout, is_cpu: bool) -> list[int]:
    """For MEASURE, the likeliest first."""
    widest = _even(layout.rows, widest_block(plan, body, layout.name, is_cpu))
    return [widest, *(_even(layout.rows, block) for block in (1, 32, 4, 256) if block < widest)]


def worst_slowdown(body: AnnotatedJaxpr, is_cpu: bool) -> int:
    """How many times the best time so far a block that is yet to be tried may take."""
    return 40 if is_cpu and any(op.name == "conv_general_dilated" for op in walk(body.ops)) else 1


def _widest(work: RowWork, is_cpu: bool) -> int:
    widest = _MEMORY_BYTES // max(work.peak_bytes, 1)
    if is_cpu and _jax.LAPACK_BATCHES_CAN_DEADLOCK and work.lapack_flops:
        widest = min(widest, _SERIAL_LAPACK_FLOPS // work.lapack_flops)
    return max(widest, 1)


def _wanted_on_cpu(work: RowWork, rows: int) -> int:
    # XLA hands a convolution to its library only if it stands outside all loops.
    if work.convolution_width:
        is_narrow = work.convolution_width <= _NARROW_CONVOLUTION and not work.shared_matrix_bytes
        return min(4, rows // 2) if is_narrow else rows
    if _jax.SHORT_SUMS_ARE_SLOW_IN_BULK and rows >= _BULK_ROWS and _is_a_short_sum(work):
        return 32
    # `vmap` takes every branch for every row, and gives each row a copy of the shared operands.
    if work.branch_bytes >= _HEAVY_ROW_BYTES and not work.shared_matrix_bytes:
        return 1
    for loop in work.loops if not work.shared_matrix_bytes else ():
        overflows = loop.trips >= _MANY_TRIPS and rows * loop.state_bytes > _CACHE_BYTES
        if loop.state_bytes >= _HEAVY_ROW_BYTES and (loop.is_ragged or overflows):
            return _at_least_two_if_transposing(work, 1)
    # Only for one row does XLA fuse a lookup into what uses it, and then nothing is stored.
    if work.indexed_bytes >= max(_HEAVY_ROW_BYTES // 2, work.shared_matrix_bytes // 4):
        return 1
    # A loop writes its results twice. And LAPACK's time, which no block changes, hides the rest.
    is_worth_a_loop = work.stored_bytes >= 2 * work.result_bytes and not work.lapack_flops
    if is_worth_a_loop and rows * work.stored_bytes >= _FAR_BEYOND_CACHE_BYTES:
        return _at_least_two_if_transposing(work, _for_the_cache(work))
    return rows


def _for_the_cache(work: RowWork) -> int:
    stored, shared = work.stored_bytes, work.shared_matrix_bytes
    # A row whose own products are large gains nothing from a batch, whose layouts cost copies.
    if work.multiplies_matrices and stored >= max(_LARGE_PRODUCT_BYTES, shared // 4):
        return 1
    # Each block packs the shared matrices anew, so it must be large beside them.
    block = max(_CACHE_BYTES, 8 * shared) // stored
    return max(block, _FFT_ROWS if work.has_fft_of_vector else 1)


def _is_a_short_sum(work: RowWork) -> bool:
    is_tiny = max(work.boundary_bytes, work.peak_bytes) <= _TINY_ROW_BYTES
    return is_tiny and work.is_straight and 1 < work.longest_sum <= _SHORT_SUM


def _at_least_two_if_transposing(work: RowWork, block: int) -> int:
    """XLA folds `a.T @ v` into one product only in a batch. Alone, it transposes `a` each time."""
    return max(block, 2) if work.multiplies_by_transpose else block


def _even(rows: int, block: int) -> int:
    """The widest up to `block` that leaves no shorter last block, if one is near it."""
    if block >= rows:
        return rows
    fewest = ceil_div(rows, block)
    steps = range(fewest, fewest + min(fewest, 4096))
    return next((rows // count for count in steps if rows % count == 0), block)
