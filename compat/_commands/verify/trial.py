"""Runs one call as often as it takes to tell its results' errors from their noise."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import noise
from .arithmetic import Arithmetic, Inspector, Origin
from .closeness import Tolerances, fixed_gap, is_narrow
from .leaf_checks import LeafCheck
from .placing import Maker
from .recorder.hook import LOOPS, TRANSFORMS
from .recorder.observer import WatchedCall, spans_processes
from .recorder.summary import is_float
from .values import RecordedValue


@dataclass
class Held:
    """An array of the new run. One that is known to be an old value is not read again."""

    leaf: Any
    shape: tuple[int, ...]
    make: Maker
    source: np.ndarray | RecordedValue

    @functools.cached_property
    def values(self) -> np.ndarray:
        return self.source if isinstance(self.source, np.ndarray) else self.source.whole()


class Drift(NamedTuple):
    """The error of an input that the recording has only a summary of."""

    #: The usual relative one, and that of each element in the summary's sample.
    size: float
    sample: np.ndarray


@dataclass
class Experience:
    """What the earlier calls of a function have shown."""

    #: The results whose errors were noise. Among their many elements some are always a little off,
    #: which is not worth a run each time.
    explained: set[str] = field(default_factory=set)
    #: Whether it took `rounding.py` to explain them.
    magnifies_rounding: bool = False


class Trial:
    """The runs of one call, and the checks of its results."""

    def __init__(
        self,
        call: WatchedCall,
        olds: dict[str, RecordedValue],
        results: dict[str, Held],
        replaced: dict[str, RecordedValue],
        drifts: dict[str, Drift],
        inspector: Inspector,
        tolerances: Tolerances,
    ) -> None:
        """All are by the new run's paths. `replaced` has the old values that must take an input's
        place, and `drifts` the error of the inputs for which the recording has none."""
        self._call, self._replaced, self._drifts = call, replaced, drifts
        self._inspector, self._tolerances = inspector, tolerances
        self._arithmetic: Arithmetic | None = None
        self._updated: dict[str, str] = {}
        self._samples: dict[Any, dict[str, np.ndarray]] = {}
        self._olds, self._results = olds, results
        #: The processes of a job must make the same runs, whatever each of them has found.
        self._is_shared = spans_processes(call)
        self.checks: dict[str, LeafCheck] = {}
        self._check({path: held.values for path, held in results.items()})

    @functools.cached_property
    def _inputs(self) -> dict[str, noise.Input]:
        """The old run's, as far as the recording has them."""
        inputs = {}
        for path, held in self._call.inputs.items():
            values = self._replaced[path].whole() if path in self._replaced else held.values
            drift = self._drifts[path].size if path in self._drifts else 0
            inputs[path] = noise.Input(held.leaf, values, held.make, drift)
        return inputs

    def _check(self, values: dict[str, np.ndarray]) -> None:
        self._base = values
        for path, old in self._olds.items():
            before = functools.partial(self._before, path)
            self.checks[path] = LeafCheck(
                old, values[path], self._results[path].shape, self._tolerances, before,
                functools.partial(self._drift_before, path) if self._drifts else None,
            )  # fmt: skip

    def _before(self, path: str) -> np.ndarray | None:
        """The input that this result is nearest to, if it is nearer than half its size."""
        result, least = self._base[path], 0.5
        ours = few_of(result)
        for name, sample in self._samples_like(result).items():
            has_same_shape = self._inputs[name].values.shape == result.shape
            can_compare = name not in self._drifts or (
                has_same_shape and not self._olds[path].is_whole
            )
            if can_compare and (distance := distance_of(ours, sample)) < least:
                self._updated[path], least = name, distance
        return self._updated_among({name: x.values for name, x in self._inputs.items()}, path)

    def _updated_among(self, values: dict[str, np.ndarray], path: str) -> np.ndarray | None:
        name = self._updated.get(path)
        return _in_shape(values[name], self._base[path].shape) if name else None

    def _drift_before(self, path: str) -> np.ndarray:
        drift = self._drifts.get(self._updated[path])
        return drift.sample if drift else np.zeros(1)

    def _samples_like(self, result: np.ndarray) -> dict[str, np.ndarray]:
        """Of each input that it could be an update of."""
        key = result.dtype, result.shape
        if key not in self._samples:
            self._samples[key] = found = {}
            for path, each in (
                self._inputs.items() if is_float(result.dtype) and result.size else ()
            ):
                values = each.values  # whose sample a reshape would not change, but may copy
                shaped = values if values.size == result.size else _in_shape(values, result.shape)
                if values.dtype == result.dtype and shaped is not None:
                    found[path] = few_of(shaped)
        return self._samples[key]

    def suspects(self) -> dict[str, LeafCheck]:
        return {path: check for path, check in self.checks.items() if check.needs_noise}

    def measure(self, experience: Experience) -> None:
        """Stops as soon as all results agree, since more runs could only allow more."""
        inputs = self._inputs
        rerun: noise.Rerun = functools.partial(noise.run_on, self._call, inputs)
        unmoved = {path: each.values for path, each in inputs.items()}
        if (self._replaced or self._is_shared) and (
            results := self._run(rerun, unmoved, self._base)
        ):
            self._check(results)
        for path in experience.explained & self.checks.keys():
            self.checks[path].allow_stragglers()
        suspects = self.suspects()
        if not (self._is_shared or suspects):
            return
        # A body that Python runs at each call may have state, and that is no noise.
        is_eager = self._call.made.kind in (*TRANSFORMS, *LOOPS) and not self._is_shared
        if is_eager and not self._repeats(self._run(rerun, unmoved, self._base)):
            return
        self._arithmetic = self._inspector.inspect(self._call, inputs)
        # Each result is probed in its own unit, so a narrow type loosens only what depends on it.
        origins = self._arithmetic.origins
        for unit in sorted({each.unit for each in origins.values()}):
            group = {path: each for path, each in origins.items() if each.unit == unit}
            self._measure_group(rerun, group, unit, self._arithmetic.has_own_data, experience)
        experience.explained |= suspects.keys() - self.suspects()

    def _measure_group(
        self,
        rerun: noise.Rerun,
        group: dict[str, Origin],
        unit: float,
        has_own_data: bool,
        experience: Experience,
    ) -> None:
        inputs = self._inputs
        # An accelerator may cut off where a CPU rounds, and that is a bias too.
        if is_narrow(unit) and not self._inspector.product_unit:
            for path, check in self.suspects().items():
                if path in group and not group[path].is_stepwise:
                    check.check_averages(unit)
        if experience.magnifies_rounding:
            self._round_anew(unit, group)
        self._probe(inputs, rerun, noise.probes(unit), unit, group)
        if self._is_shared or not group.keys() & self.suspects():
            return
        # This costs a compilation, so it comes second.
        opened = has_own_data and self._inspector.with_constants(self._call, inputs)
        if opened and self._probe(*opened, noise.probes(unit), unit, group):
            inputs, rerun = opened
        self._probe(inputs, rerun, noise.further_probes(unit), unit, group)
        if not experience.magnifies_rounding:
            experience.magnifies_rounding = self._round_anew(unit, group)

    def _round_anew(self, unit: float, group: dict[str, Origin]) -> bool:
        """Whether that has explained a result. It costs another compilation."""
        suspects = group.keys() & self.suspects()
        if suspects and (opened := self._inspector.with_constants(self._call, self._inputs, True)):
            self._probe(*opened, noise.small_probes(unit), unit, group)
        return not suspects <= self.suspects().keys()

    def _probe(
        self,
        inputs: dict[str, noise.Input],
        rerun: noise.Rerun,
        probes: list[noise.Probe],
        unit: float,
        group: dict[str, Origin],
    ) -> bool:
        """Whether any run has succeeded."""
        suspects = {path: check for path, check in self.suspects().items() if path in group}
        has_run = False
        for probe in probes:
            if probe.for_few:
                suspects = {
                    path: check for path, check in suspects.items() if check.has_few_suspects
                }
            if not (self._is_shared or suspects):
                break
            values = noise.moved_inputs(inputs, unit, probe)
            if not (
                self._is_shared or any(values[path] is not inputs[path].values for path in values)
            ):
                break
            results = self._run(rerun, values, suspects)
            if not (results or has_run or self._is_shared):
                break
            has_run = True
            for path, moved in results.items():
                before = self._updated_among(values, path)
                suspects[path].hear(moved, before, probe, group[path].is_stepwise)
            suspects = {path: check for path, check in suspects.items() if check.needs_noise}
        return has_run

    def settle(self) -> None:
        """Where the runs cannot have shown all of the noise, a fixed tolerance makes up for it."""
        for path, check in self.suspects().items():
            origins, has_own_data = self._arithmetic or self._inspector.guess(self._call)
            if not check.has_moved:
                check.use_fixed_tolerance(origins[path].unit)
            elif has_own_data:
                check.use_fixed_tolerance(0)

    def effects(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each float result on the old inputs and on the call's own, if it ran on both."""
        for path, held in self._results.items():
            base = self._base[path]
            if base is not held.values and is_float(base.dtype) and base.size:
                yield path, base, held.values

    def _run(
        self, rerun: noise.Rerun, values: dict[str, np.ndarray], wanted: Iterable[str]
    ) -> dict[str, np.ndarray]:
        """Empty if it fails on these inputs, as with `jax_debug_nans`."""
        with contextlib.suppress(Exception):
            results = rerun(values, wanted)
            if all(results[path].shape == self._base[path].shape for path in results):
                return results
        return {}

    def _repeats(self, results: dict[str, np.ndarray]) -> bool:
        gaps = (fixed_gap(self._base[path], again) for path, again in results.items())
        return bool(results) and all(gap.excess <= 1 for gap in gaps)


def _in_shape(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """An input as a result of that shape would hold it: a map may give each device a copy or a part
    of it, or return one device's row."""
    if values.size == math.prod(shape):
        return values.reshape(shape)
    added = len(shape) - values.ndim
    if added > 0 and values.ndim and shape[added:] == values.shape:
        return np.broadcast_to(values, shape)
    if added < 0 and shape and values.size and values.shape[-added:] == shape:
        return values[(0,) * -added + (...,)]
    return None


def distance_of(first: np.ndarray, second: np.ndarray) -> float:
    """The mean relative distance of two samples, up to 1."""
    with np.errstate(all="ignore"):
        return float(np.mean(np.fmin(abs(first / second - 1), 1) * (first != second)))


def few_of(values: np.ndarray, count: int = 64) -> np.ndarray:
    at = np.linspace(0, values.size - 1, min(count, values.size)).astype(np.int64)
    with np.errstate(invalid="ignore"):
        return values.flat[at].astype(np.complex128).real
