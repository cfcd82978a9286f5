"""The arrays of a recording of version 1, which kept only a summary of each large one."""

import base64
import math
from typing import Any

import numpy as np

from .values import RecordedValue, dtype_named

_SAMPLE, _SKETCH = 256, 256


class Version1Value(RecordedValue):
    def __init__(self, entry: dict[str, Any]) -> None:
        shape = tuple(entry["shape"])
        super().__init__(str(entry["value"]), dtype_named(entry["dtype"]), shape, shape)
        self.is_whole = "sketch" not in entry
        sample = _decode(entry["sample"]).astype(self.dtype)
        if len(sample) != (self.size if self.is_whole else _SAMPLE):
            raise ValueError("its sample does not fit its shape")
        self._parts = {"whole": sample}
        if not self.is_whole:
            counts, sums = _decode(entry["not_finite"]), _decode(entry["sketch"])
            extremes = _decode(entry["range"]).astype(self.dtype)
            self._parts = {"sample": sample, "not_finite": counts, "range": extremes, "sums": sums}

    def part(self, name: str) -> np.ndarray:
        return self._parts[name]

    def sample_positions(self) -> np.ndarray:
        numbers = np.arange(_SAMPLE, dtype=np.int64)
        return numbers * self.size // _SAMPLE + _scrambled(numbers) % (self.size // _SAMPLE)

    def size_of_a_sum(self) -> float:
        sizes = abs(self.part("sample").astype(np.complex128))
        size = np.median(sizes[np.isfinite(sizes) & (sizes > 0)]) if sizes.any() else 0.0
        return float(np.nan_to_num(size)) * math.sqrt(self.size / len(self.part("sums")))

    def summary_of(self, values: np.ndarray) -> dict[str, np.ndarray]:
        wide = values.astype(self.part("sums").dtype)
        counts = [np.isnan(wide).sum(), (wide == np.inf).sum(), (wide == -np.inf).sum()]
        wide[~np.isfinite(wide)] = 0
        return {
            "sample": values.flat[self.sample_positions()],
            "not_finite": np.array(counts),
            "range": np.array([wide.real.min(), wide.real.max()]).astype(self.dtype),
            "sums": _sketch(wide),
        }


def _decode(array: dict[str, str]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(array["base64"], validate=True), array["type"])


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers.astype(np.uint32) + np.uint32(1)
    for _ in range(2):
        mixed = mixed * np.uint32(2654435761)
        mixed ^= mixed >> np.uint32(15)
    return mixed.astype(np.int64)


def _sketch(values: np.ndarray) -> np.ndarray:
    """Sum `k` is of the signed elements whose index in the longest dimension is `k`, modulo 256."""
    kept = int(np.argmax(values.shape))
    for dim in reversed(range(values.ndim)):
        index = np.arange(values.shape[dim]) + (dim << 28)
        signs = (1 - 2 * (_scrambled(index) & 1)).astype(values.dtype)
        # The kept dimension is the last by the time that it is reached.
        values = values * signs if dim == kept else np.tensordot(values, signs, (dim, 0))
    length = min(_SKETCH, len(values))
    return np.pad(values, (0, -len(values) % length)).reshape(-1, length).sum(0)
