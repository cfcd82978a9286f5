"""An array of a recording. Its numbers stay on disk until they are asked for."""

import math
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from .recorder import summary


def dtype_named(name: str) -> np.dtype:
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    if dtype.hasobject or not dtype.itemsize:
        raise ValueError(f"{name} is no type of number")
    return dtype


def type_text(dtype: np.dtype, shape: tuple[int, ...]) -> str:
    return f"{dtype.name}[{','.join(map(str, shape))}]"


class RecordedValue:
    """It has either the part "whole", or the parts of a summary."""

    is_whole = True

    def __init__(
        self, name: str, dtype: np.dtype, shape: tuple[int, ...], held: tuple[int, ...]
    ) -> None:
        self.name, self.dtype, self.shape = name, dtype, shape
        #: The shape of what the recording's process held. It is less in a multi-process job.
        self.held = held
        self.size = math.prod(held)

    def part(self, name: str) -> np.ndarray:
        raise NotImplementedError

    def whole(self) -> np.ndarray:
        values = self.part("whole")
        if values.size == self.size:
            return values.reshape(self.held)
        return np.broadcast_to(values.reshape(self.held[1:]), self.held)

    def summary_of(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Of another array, in the way in which this one was summarised."""
        raise NotImplementedError

    def sample_positions(self) -> np.ndarray:
        return summary.sample_positions(self.size)

    def size_of_a_sum(self) -> float:
        """How far one of the sums moves if each element has a random relative error of 1."""
        return math.sqrt(self.size / summary.SUMS)


class ValueInFile(RecordedValue):
    def __init__(self, entry: dict[str, Any], file: Path, offset: int) -> None:
        shape, held = tuple(entry["shape"]), tuple(entry["held"])
        super().__init__(entry["value"], dtype_named(entry["dtype"]), shape, held)
        self.is_whole = "whole" in entry["parts"]
        self._file, self._scale = file, None if self.is_whole else float(entry["scale"])
        self._places = {}
        for name, length in entry["parts"].items():
            self._places[name], offset = (offset, length), offset + length
        counts = (self.size, math.prod(held[1:])) if self.is_whole else (summary.SAMPLE,)
        if (
            entry["parts"]["whole" if self.is_whole else "sample"] / self.dtype.itemsize
            not in counts
        ):
            raise ValueError("its data does not fit its shape")

    def part(self, name: str) -> np.ndarray:
        offset, length = self._places[name]
        dtype = {"sums": np.dtype("<f8"), "not_finite": np.dtype("<i8")}.get(name, self.dtype)
        return np.fromfile(self._file, np.uint8, length, offset=offset).view(dtype)

    def summary_of(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return summary.summarise(values, self._scale or 1.0)
