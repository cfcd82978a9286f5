"""`chunk_size="measure"`: times a few block sizes on a call's inputs, and keeps the fastest."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from ..lowering.stage1_plan.layouts import Plan
from ..lowering.stage3_choose_blocks.choice import worst_slowdown
from . import placement
from .call import Call
from .call_plan import Timing
from .executable import Executable
from .named_program import NamedProgram

#: No run is started that is likely to end after these seconds and so many runs of the default.
_BUDGET_SECONDS, _BUDGET_RUNS = 5, 10
_ROUNDS = 5
#: The default stays unless another takes less than this share of its time.
_WORTH_A_CHANGE = 0.97


def fastest(default: Executable, call: Call) -> Executable:
    """Each name in turn, the others keeping their best so far."""
    program = default.program
    if not isinstance(program, NamedProgram) or not program.candidates:
        return default
    trials = _Trials(call, default, program)
    best = program.named_map.plan
    for name, blocks in program.candidates:
        plans = [best, *(best.with_chunk(name, block) for block in blocks)]
        seconds = trials.time([plan for plan in plans if plan is best or program.fits(plan)])
        winner = min(
            range(len(seconds)), key=lambda n: seconds[n][1] * (1 if n else _WORTH_A_CHANGE)
        )
        best = seconds[winner][0]
    return trials.finish(best)


def as_measured(program: Any, earlier: Executable) -> Any:
    """For a body that is traced again only because its mesh is a new object."""
    names, timings = earlier.plan.names, earlier.plan.timings
    if not (names and timings and program.candidates):
        return program
    plan = program.named_map.plan
    for name, _ in program.candidates:
        plan = plan.with_chunk(name, names.layouts[name].chunk) if name in names.layouts else plan
    return program.with_plan(plan, timings) if program.fits(plan) else program


class _Trials:
    def __init__(self, call: Call, default: Executable, program: NamedProgram) -> None:
        self._placed, self._program = default.on_devices(call), program
        self._slowdown = worst_slowdown(program.named_map.body, program.is_on_cpu)
        self._started, self._budget = time.perf_counter(), float(_BUDGET_SECONDS)
        self._identity = default.mesh_identity
        self._executables = {_blocks(default.plan.names): default}
        self._runs: dict[Any, Callable[[], float]] = {}
        self._seconds: dict[Any, float] = {}
        self._agreed = _agreement(default.plan.mesh)

    def time(self, plans: Sequence[Plan]) -> list[tuple[Plan, float]]:
        """The least time of each that the budget has allowed. The first is always among them."""
        for _ in range(_ROUNDS):
            for plan in {_blocks(plan): plan for plan in plans}.values():
                key, best = _blocks(plan), min(self._seconds.values(), default=0)
                is_hopeless = self._seconds.get(key, 0) > 2 * best
                expected = self._seconds.get(key, self._slowdown * best)
                if not self._seconds or (not is_hopeless and self._has_time_for(expected)):
                    self._run(key, plan)
        return [
            (plan, self._seconds[_blocks(plan)]) for plan in plans if _blocks(plan) in self._seconds
        ]

    def finish(self, best: Plan) -> Executable:
        timings = tuple(Timing(dict(key), seconds) for key, seconds in self._seconds.items())
        winner = self._executables[_blocks(best)]
        winner.plan = replace(winner.plan, timings=timings)
        return winner

    def _run(self, key: Any, plan: Plan) -> None:
        is_first = not self._seconds
        if key not in self._executables:
            self._executables[key] = Executable(self._program.with_plan(plan), self._identity)
        if key not in self._runs:
            self._runs[key] = self._executables[key].timer(self._placed)
            if is_first:  # the default is compiled whether or not we measure
                self._started = time.perf_counter()
        seconds = self._agreed(self._runs[key]())
        self._seconds[key] = min(seconds, self._seconds.get(key, seconds))
        self._budget += is_first * _BUDGET_RUNS * seconds

    def _has_time_for(self, seconds: float) -> bool:
        return self._agreed(time.perf_counter() - self._started) + seconds <= self._budget


def _blocks(plan: Any) -> tuple[tuple[Any, int], ...]:
    return tuple((layout.name, layout.block) for layout in plan.logical)


def _agreement(mesh: Any) -> Callable[[float], float]:
    """From each process's seconds to the most of any. All must go on to run the same programs."""
    if mesh is None or not mesh.is_multi_process:
        return lambda seconds: seconds
    spread, whole = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ([mesh.axis_names], []))
    most = jax.jit(jnp.max, out_shardings=whole)

    def agreed(seconds: float) -> float:
        own = placement.from_host(np.full(mesh.size, seconds, np.float32), spread)
        return float(most(own).addressable_data(0))

    return agreed
