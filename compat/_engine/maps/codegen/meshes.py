"""Source for meshes and specs."""

from collections.abc import Hashable, Sequence
from typing import Any

import jax
from jax.sharding import Mesh

from .source import call, literal


def device_list(devices: Sequence[Any]) -> str:
    """With a count or ids only if it is not simply all of them."""
    platform = devices[0].platform
    backend = "" if platform == jax.default_backend() else literal(platform)
    everything, text = jax.devices(platform), f"jax.devices({backend})"
    if list(devices) == everything[: len(devices)]:
        return text if len(devices) == len(everything) else f"{text}[:{len(devices)}]"
    return f"np.take({text}, {[everything.index(device) for device in devices]})"


def device_grid(mesh: Mesh) -> str:
    devices: Any = mesh.devices
    text = device_list(list(devices.flat))
    if devices.ndim == 1:
        return text
    first = -1 if text.endswith(")") and text.startswith("jax") else devices.shape[0]
    return call("np.reshape", text, literal((first, *devices.shape[1:])))


def default_mesh(mesh: Mesh) -> str:
    """For a port whose parameter is `mesh`."""
    return f"mesh = mesh or {call('Mesh', device_grid(mesh), literal(mesh.axis_names))}"


def spec(function: str, entries: Sequence[Hashable | None]) -> str:
    """Such as `P("x")`."""
    entries = [entry[0] if type(entry) is tuple and len(entry) == 1 else entry for entry in entries]
    entries = [None if entry == () else entry for entry in entries]
    while entries and entries[-1] is None:
        entries.pop()
    return f"{function}({', '.join(map(literal, entries))})"
