"""Reads what the recorder writes."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from .errors import VerifyError
from .recorder.writer import FORMAT, VERSION, checksum
from .values import RecordedValue, ValueInFile
from .version_1 import Version1Value

_PIECE = 1 << 24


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
    #: Calls with the same `order` come in the same order in every run. None for the calls of other
    #: threads and of child processes, whose order is chance.
    order: str | None
    thread: str
    #: Within the call, and between the last one and this.
    uses: tuple[Use, ...]
    uses_before: tuple[Use, ...]
    #: By path. They are empty for a call of the new run.
    inputs: dict[str, RecordedValue] = field(default_factory=dict)
    results: dict[str, RecordedValue] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.kind}({self.function})"


@dataclass
class Run:
    """What is known of either run, apart from its numbers."""

    #: These are known from the first call on.
    jax: str | None = None
    platform: str | None = None
    devices: int | None = None
    #: More than 1 if the first process is one of a job whose others were started elsewhere.
    processes: int = 1
    calls: list[RecordedCall] = field(default_factory=list)
    #: "finished", "stopped" before its end, or "failed".
    end: str = "failed"
    error: str = "The recording breaks off: the process was killed, or the file was cut short."
    #: The threads of its first process that were running at its end, if that is known.
    alive: list[str] | None = None
    thread_errors: list[str] = field(default_factory=list)

    def take_in(self, entry: dict[str, Any]) -> None:
        if "jax" in entry:
            if entry.get("is_root", True) or not self.jax:
                self.jax, self.platform = entry["jax"], entry["platform"]
                self.devices = entry["devices"]
                self.processes = entry["processes"] if entry.get("is_root") else 1
        elif "end" in entry:
            if self.end != "stopped":  # the first process may go on to fail of that
                self.end, self.error = entry["end"], entry["error"]
                self.alive = entry.get("alive", self.alive)
        elif "thread_error" in entry:
            self.thread_errors.append(entry["thread_error"])
        elif entry:
            raise ValueError("it is of no known kind")


@dataclass
class Recording(Run):
    file: Path = Path()
    version: int = VERSION
    #: What its recorder watched. The first recorders did not say, and knew these maps.
    maps: tuple[str, ...] = ("xmap", "soft_pmap", "pjit", "pmap")
    loops: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    disk_budget: float | None = None

    def first(self, count: int | None) -> "Recording":
        """As if `--calls` had stopped it."""
        if count is None or count > len(self.calls):
            return self
        return replace(self, calls=self.calls[:count], end="stopped", error="")


def read_recording(file: Path, *, check_data: bool = False) -> Recording:
    """With `check_data`, every array is read once and held against its checksum."""
    try:
        with file.open("rb") as stream:
            return _read(file, stream, check_data)
    except OSError as error:
        raise VerifyError(f"cannot read {file}: {error.strerror}") from None


def _read(file: Path, stream: IO[bytes], check_data: bool) -> Recording:
    recording, values = _from_header(file, stream.readline(_PIECE)), dict[str, RecordedValue]()
    size, number = os.fstat(stream.fileno()).st_size, 1
    while line := stream.readline():
        number += 1
        try:
            entry = json.loads(line.strip(b"\0\r\n ") or b"{}")
            if "value" in entry and recording.version == 1:
                values[entry["value"]] = Version1Value(entry)
            elif "value" in entry:
                start, length = stream.tell(), sum(entry["parts"].values())
                if start + length >= size:
                    break
                values[entry["value"]] = ValueInFile(entry, recording.file, start)
                if check_data and checksum(_pieces(stream, length)) != entry["crc32"]:
                    raise ValueError("its data does not match its checksum")
                stream.seek(start + length + 1)
            elif "call" in entry:
                inputs, results = (
                    {path: values[name] for path, name in dict(entry[key]).items()}
                    for key in ("inputs", "results")
                )
                call = call_of(entry, len(recording.calls) + 1)
                recording.calls.append(replace(call, inputs=inputs, results=results))
            else:
                recording.take_in(entry)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            is_cut_short = isinstance(error, json.JSONDecodeError) and stream.tell() == size
            if not is_cut_short:
                raise VerifyError(f"line {number} of {file} is damaged: {error!r}") from None
    return recording


def _pieces(stream: IO[bytes], length: int) -> Iterator[bytes]:
    return (stream.read(min(_PIECE, length - start)) for start in range(0, length, _PIECE))


def _from_header(file: Path, line: bytes) -> Recording:
    try:
        header = json.loads(line)
        version = header["version"] if header["format"] == FORMAT else None
    except (ValueError, LookupError, TypeError):
        version = None
    if version is None:
        raise VerifyError(f"{file} is not a jax-compat recording")
    if version not in (1, VERSION):
        raise VerifyError(
            f"{file} is a recording of version {version}, and this jax-compat reads versions up to "
            f"{VERSION}. Upgrade jax-compat."
        )
    return Recording(
        file=file.absolute(),
        version=version,
        maps=tuple(header.get("maps", Recording.maps)),
        loops=tuple(header.get("loops", ())),
        also=tuple(header.get("also", ())),
        disk_budget=header.get("disk_budget"),
    )


def call_of(entry: dict[str, Any], number: int) -> RecordedCall:
    plain = (entry[key] for key in ("kind", "function", "made_at", "called_at", "by_library"))
    kind, function, made_at, called_at, by_library = plain
    order = entry["order"] if "order" in entry else "main" if entry["main_thread"] else None
    uses, before = (tuple(Use(*use) for use in entry[key]) for key in ("uses", "uses_before"))
    thread = entry.get("thread", str(order))
    return RecordedCall(
        number, kind, function, made_at, called_at, by_library, order, thread, uses, before
    )
