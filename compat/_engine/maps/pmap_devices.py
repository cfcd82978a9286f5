"""The devices that a pmap runs on, in this process and in the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax


@dataclass(frozen=True)
class DeviceChoice:
    """The options of pmap that say where it runs."""

    devices: tuple[Any, ...] | None
    backend: str | None
    #: The number of rows of all processes together.
    axis_size: int | None

    @property
    def local(self) -> Sequence[Any]:
        """Those that this process may use."""
        if self.devices is None:
            return jax.local_devices(backend=self.backend)
        if not self.devices:
            raise ValueError(
                "pmap's devices is empty. Give one device for each index of the mapped axis, or "
                "pass None."
            )
        process = jax.process_index(self.devices[0].client)
        return [device for device in self.devices if device.process_index == process]

    @property
    def spans_hosts(self) -> bool:
        if self.devices is None:
            return jax.process_count(self.backend) > 1
        return len(self.local) < len(self.devices)

    def total_rows(self, title: str, rows: int) -> int:
        """The size of the axis, given this process's number of rows."""
        if not 0 < rows <= len(self.local):
            raise self.too_few(title, rows) if rows else ValueError(f"{title} got an empty axis.")
        if self.devices is not None:
            total = rows * len(self.devices) // len(self.local)
        elif rows == len(self.local):
            total = jax.device_count(self.backend)
        else:
            total = rows * jax.process_count(self.backend)
        self.require_axis_size(title, total)
        return total

    def require_axis_size(self, title: str, total: int) -> None:
        if self.axis_size not in (None, total):
            raise ValueError(
                f"{title} has axis_size={self.axis_size}, but the mapped axis of its arguments "
                f"has size {total}."
            )

    def take(self, title: str, count: int) -> list[Any]:
        """The devices of all processes, in the order of the rows, if this one needs `count`."""
        if self.devices is not None:
            if count != len(self.local):
                raise ValueError(
                    f"{title} needs {count} devices, but `devices` has {len(self.local)} of this "
                    "process. Give one device for each index of the mapped axis."
                )
            return list(self.devices)
        limit = None if count == len(self.local) else count
        processes = range(jax.process_count(self.backend))
        return [d for p in processes for d in jax.local_devices(p, self.backend)[:limit]]

    def too_few(self, title: str, needed: int) -> ValueError:
        return too_few_devices(title, needed, len(self.local))


def too_few_devices(title: str, needed: int, available: int) -> ValueError:
    """The first clause is the old one, which code matches on."""
    return ValueError(
        f"{title} requires {needed} logical devices, but only {available} XLA devices are "
        "available. pmap needs one device for each index of the mapped axis; soft_pmap takes an "
        f"axis of any size. On a CPU, `jax-compat run --devices {needed}` makes that many."
    )
