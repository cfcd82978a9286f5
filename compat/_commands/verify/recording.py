"""Reads what `recorder.py` writes."""

import base64
import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import VerifyError
from .recorder import FORMAT, VERSION, sample_positions


@dataclass(frozen=True, eq=False)
class RecordedValue:
    """One array. A small one is its sample; a large one has the other three as well."""

    dtype: str
    shape: tuple[int, ...]
    sample: np.ndarray
    sketch: np.ndarray | None = None
    range: np.ndarray | None = None
    #: The counts of NaN, inf and -inf.
    not_finite: np.ndarray | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def type(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


class Use(NamedTuple):
    """A call of a map under a trace, or of a function whose behaviour has changed."""

    name: str
    site: str
    #: Where the gradient around it was made, if there is one.
    gradient: str | None


@dataclass(frozen=True, eq=False)
class RecordedCall:
    number: int
    kind: str
    function: str
    made_at: str
    called_at: str
    by_library: bool
    main_thread: bool
    #: By path.
    inputs: dict[str, RecordedValue]
    results: dict[str, RecordedValue]
    #: Within the call, and between the last one and this.
    uses: tuple[Use, ...]
    uses_before: tuple[Use, ...]

    @property
    def title(self) -> str:
        return f"{self.kind}({self.function})"


@dataclass
class Recording:
    #: These three are known from the first call on.
    jax: str | None = None
    platform: str | None = None
    devices: int | None = None
    calls: list[RecordedCall] = field(default_factory=list)
    #: The maps that its recorder watched. The first recorders did not say, and knew these.
    maps: tuple[str, ...] = ("xmap", "soft_pmap", "pjit", "pmap")
    #: "finished", "stopped" by `--calls`, or "failed".
    end: str = "failed"
    error: str = "The recording breaks off: the process was killed, or the file was cut short."

    def first(self, count: int | None) -> "Recording":
        """As if `--calls` had stopped it."""
        if count is None or count > len(self.calls):
            return self
        return replace(self, calls=self.calls[:count], end="stopped", error="")


def read_recording(file: Path) -> Recording:
    try:
        first, *lines = file.read_bytes().splitlines() or [b""]
    except OSError as error:
        raise VerifyError(f"cannot read {file}: {error.strerror}") from None
    _check_header(file, first)
    recording, values = Recording(), dict[int, RecordedValue]()
    recording.maps = tuple(json.loads(first).get("maps", recording.maps))
    for number, line in enumerate(lines, 2):
        try:
            _add(json.loads(line.strip() or b"{}"), recording, values)
        except (ValueError, LookupError, TypeError) as error:
            is_cut_short = isinstance(error, json.JSONDecodeError) and number == len(lines) + 1
            if not is_cut_short:
                raise VerifyError(f"line {number} of {file} is damaged: {error!r}") from None
    return recording


def _check_header(file: Path, line: bytes) -> None:
    try:
        header = json.loads(line)
        version = header["version"] if header["format"] == FORMAT else None
    except (ValueError, LookupError, TypeError):
        version = None
    if version is None:
        raise VerifyError(f"{file} is not a jax-compat recording")
    if version != VERSION:
        raise VerifyError(
            f"{file} is a recording of version {version}, and this jax-compat reads version "
            f"{VERSION}. Upgrade jax-compat."
        )


def _add(entry: dict[str, Any], recording: Recording, values: dict[int, RecordedValue]) -> None:
    if "value" in entry:
        values[entry["value"]] = value_of(entry)
    elif "call" in entry:
        recording.calls.append(_call(entry, values))
    elif "jax" in entry:
        recording.jax, recording.platform = entry["jax"], entry["platform"]
        recording.devices = entry["devices"]
    elif "end" in entry:
        recording.end, recording.error = entry["end"], entry["error"]
    elif entry:
        raise ValueError("it is of no known kind")


def value_of(entry: dict[str, Any]) -> RecordedValue:
    parts = ("sample", "sketch", "range", "not_finite") if "sketch" in entry else ("sample",)
    value = RecordedValue(
        entry["dtype"], tuple(entry["shape"]), *(_decode(entry[part]) for part in parts)
    )
    if len(value.sample) != len(sample_positions(value.size)):
        raise ValueError("its sample does not fit its shape")
    return value


def _decode(array: dict[str, str]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(array["base64"], validate=True), array["type"])


def _call(entry: dict[str, Any], values: dict[int, RecordedValue]) -> RecordedCall:
    plain = ("call", "kind", "function", "made_at", "called_at", "by_library", "main_thread")
    number, kind, function, made_at, called_at, by_library, main_thread = map(
        entry.__getitem__, plain
    )
    inputs, results = ({path: values[n] for path, n in entry[key]} for key in ("inputs", "results"))
    uses, before = (tuple(Use(*use) for use in entry[key]) for key in ("uses", "uses_before"))
    return RecordedCall(
        number, kind, function, made_at, called_at, by_library, main_thread, inputs, results, uses,
        before,
    )  # fmt: skip
