"""How long a device's rows take in blocks of a given width.

The prices are nanoseconds on one CPU core, fitted to benchmarks/speed/workloads.py. Only their
proportions matter.
"""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh

from ... import _seam
from ..stage1_plan.layouts import ceil_div
from ..stage2_analyse.annotated import AnnotatedJaxpr
from .work import WorkCounter, WorkEstimate

_ELEMENT, _FLOP = 0.15, 0.01
#: Products and factorisations of each row's own matrices run a little slower in a batch.
_BATCHED_FLOP = 0.0015
_KERNEL = 6 if _seam.COMPILES_SMALL_LOOPS_WHOLE else 25
_LIBRARY_CALL, _RENDEZVOUS = 300, 20_000
#: A byte of a shared operand: one row streams through it, but a matrix product first repacks it.
_STREAMED_BYTE, _REPACKED_BYTE = 0.01, 0.08
#: A byte of the arguments and results, which a loop copies block by block.
_COPIED_BYTE = 0.06
#: XLA hands a convolution to its fast library only if it stands outside all loops.
_LOOPED_CONVOLUTION_FLOP = 0.5
#: The least work for which a kernel takes a further thread.
_THREAD_WORK = 50_000
_CPU_MEMORY_BYTES = 4 << 30


class _Cache(NamedTuple):
    """Nothing misses it up to `size` bytes, and half does at `slack` bytes more."""

    size: int
    slack: int
    missed_byte: float

    def price_of_byte(self, working_set: int) -> float:
        overflow = max(0, working_set - self.size)
        return self.missed_byte * overflow / (overflow + self.slack)


#: The one that matters to a loop going over its state again, and the one for temporaries.
_OWN_CACHE = _Cache(1 << 18, 1 << 20, 0.1)
_LAST_CACHE = _Cache(4 << 20, 32 << 20, 0.5)


@dataclass(frozen=True)
class Hardware:
    """What one device has to itself."""

    is_cpu: bool
    cores: int
    #: The most that a block's temporaries may take.
    memory_bytes: int

    @classmethod
    def of(cls, device: Any, mesh: Mesh | None) -> "Hardware":
        if device.platform != "cpu":
            local = jax.local_devices(backend=device.platform)[0]
            limit = (local.memory_stats() or {}).get("bytes_limit", 2 * _CPU_MEMORY_BYTES)
            return cls(False, 1, limit // 2)
        # Several processes must come to the same plan, whatever machines they are on.
        cores = (
            1 if jax.process_count() > 1 else (os.cpu_count() or 1) // (mesh.size if mesh else 1)
        )
        return cls(True, max(cores, 1), _CPU_MEMORY_BYTES)


class TimeEstimate:
    def __init__(self, counter: WorkCounter, body: AnnotatedJaxpr, rows: int, cores: int) -> None:
        self._rows, self._cores = rows, cores
        self._alone, self._together = counter.work(body, True), counter.work(body, False)
        self._peak, self._boundary = counter.peak_bytes(body), counter.boundary_bytes(body)
        self._state = counter.loop_state_bytes(body)

    def nanoseconds(self, block: int) -> float:
        work = self._alone if block == 1 else self._together
        row = work.elements * _ELEMENT + work.flops * _FLOP + self._spill(work, block)
        if block > 1:
            row += work.unshared_flops * _BATCHED_FLOP
        threads = min(self._cores, max(1, block * row / work.kernels / _THREAD_WORK))
        row /= threads
        if block < self._rows:
            copies = 2 if self._rows % block else 1  # a shorter last block is cut off and put back
            row += self._boundary * _COPIED_BYTE * copies
            row += work.convolution_flops * _LOOPED_CONVOLUTION_FLOP
        step = (
            (work.kernels + 3) * _KERNEL
            + work.library_calls * _LIBRARY_CALL
            + work.rendezvous * _RENDEZVOUS
            + work.shared_bytes * (_STREAMED_BYTE if block == 1 else _REPACKED_BYTE)
        )
        return self._rows * row + ceil_div(self._rows, block) * step

    def _spill(self, work: WorkEstimate, block: int) -> float:
        # Temporaries no larger than the arguments and results stream along with those.
        excess = max(0, work.stored_bytes - self._boundary)
        temporaries = excess * _LAST_CACHE.price_of_byte(block * self._peak)
        return temporaries + work.revisited_bytes * _OWN_CACHE.price_of_byte(block * self._state)
