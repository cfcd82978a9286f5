"""What old Flax used of JAX's traces and backends."""

import sys
from collections.abc import Callable
from typing import Any

import jax

from ..._jax import Client, require
from ..patcher import Patcher, wrapping


def trace_levels(patcher: Patcher) -> None:
    """They are true enough for Flax's check of a module that is used across a transform, which
    its later releases drop, and for nothing else."""

    def for_flax(value_of: Callable) -> property:
        def get(trace: Any) -> Any:
            frame = sys._getframe(1)
            # Equinox asks only whether a tracer belongs to the innermost `vmap`.
            is_equinox = str(frame.f_globals.get("__name__")).startswith("equinox.")
            if not (patcher.applies_to(frame) or is_equinox):
                raise AttributeError("traces have had no level and no main since JAX 0.4.36")
            patcher.record()
            return value_of(trace)

        return property(get)

    patcher.set(jax.core.Trace, "level", for_flax(lambda trace: 0))
    patcher.set(jax.core.Trace, "main", for_flax(lambda trace: trace))


@wrapping
def admit_tracers(today: Callable) -> Any:
    return jax.ensure_compile_time_eval()


def device_assignment(patcher: Patcher) -> None:
    require(Client)
    patcher.set(Client, "get_default_device_assignment", patcher.recording(_assignment))


def _assignment(client: Any, replicas: int, partitions: int | None = None) -> list:
    """In the order in which pmap takes the devices."""
    devices, width = client.devices(), partitions or 1
    if (count := replicas * width) > len(devices):
        raise ValueError(f"{count} devices were asked for, but there are {len(devices)}")
    if partitions is None:
        return devices[:replicas]
    return [devices[start : start + width] for start in range(0, count, width)]
