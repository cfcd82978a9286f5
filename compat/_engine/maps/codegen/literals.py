"""Source for the values in a map's definition. Whatever comes from the user stays a literal."""

import keyword
import re
from collections.abc import Iterable, Sequence
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...lowering.stage1_plan.specs import AxisSpec
from ...resources import SerialLoop
from ..shardings import Choice

_WIDTH = 80


class NoPlainForm(NotImplementedError):
    pass


def literal(value: Any, mesh: Mesh | None = None) -> str:
    """`mesh` is what the variable of that name holds."""
    each = lambda values: [literal(x, mesh) for x in values]
    match value:
        case AxisSpec():
            names = value.labels(value.rank or max(dict(value.positions), default=-1) + 1)
            return bracketed("[", [*each(names), *["..."] * (value.rank is None)], "]")
        case PartitionSpec():
            return bracketed("P(", each(value), ")")
        case NamedSharding() if (
            value.memory_kind == NamedSharding(value.mesh, value.spec).memory_kind
        ):
            own = "mesh" if value.mesh == mesh else literal(value.mesh)
            return bracketed("NamedSharding(", [own, literal(value.spec)], ")")
        case Mesh():
            return bracketed("Mesh(", [_device_grid(value), literal(value.axis_names)], ")")
        case jax.sharding.Sharding() if value.num_devices == 1 and not hasattr(value, "spec"):
            return literal(NamedSharding(Mesh([*value.device_set], ("device",)), PartitionSpec()))
        case SerialLoop():
            return f"SerialLoop({value.length})"
        case Choice():
            return "AUTO"
    kind = type(value)
    if kind is str and not {*value} & {'"', "'"}:
        return f'"{repr(value)[1:-1]}"'
    if value is None or kind in (str, bytes, int, bool):
        return repr(value)
    if kind is tuple:
        return bracketed("(", each(value), ",)" if len(value) == 1 else ")")
    if kind in (list, frozenset):
        start, end = ("[", "]") if kind is list else ("frozenset([", "])")
        return bracketed(start, each(value), end)
    if kind is dict:
        return bracketed("{", map("{}: {}".format, each(value), each(value.values())), "}")
    if jax.tree_util.all_leaves([value]):
        raise NoPlainForm(
            f"{value!r} cannot be written as source. Name axes with strings, and write shardings "
            "as NamedShardings."
        )
    children = jax.tree.leaves(value, is_leaf=lambda node: node is not value)
    return bracketed("Fields(", each([kind.__name__, *children]), ")")


def device_list(devices: Sequence[Any]) -> str:
    """With a count or ids only if it is not simply all of them."""
    platform = devices[0].platform
    backend = "" if platform == jax.default_backend() else literal(platform)
    everything, text = jax.devices(platform), f"jax.devices({backend})"
    if list(devices) == everything[: len(devices)]:
        return text if len(devices) == len(everything) else f"{text}[:{len(devices)}]"
    return f"np.take({text}, {[everything.index(device) for device in devices]})"


def _device_grid(mesh: Mesh) -> str:
    devices: Any = mesh.devices
    text = device_list(list(devices.flat))
    if devices.ndim == 1:
        return text
    first = -1 if text.endswith(")") and text.startswith("jax") else devices.shape[0]
    return f"np.reshape({text}, {literal((first, *devices.shape[1:]))})"


def identifier(text: str, taken: Iterable[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_") or "value"
    stem = f"_{stem}" if stem[0].isdigit() else stem
    taken = {*taken, *keyword.kwlist}
    candidates = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in candidates if name not in taken)


def bracketed(start: str, items: Iterable[str], end: str) -> str:
    """On one line if it is short, or else with a line for each item."""
    items = list(items)
    line = start + ", ".join(items) + end
    if "\n" not in line and len(line) < _WIDTH:
        return line
    return "\n".join([start, *(indented(f"{item},") for item in items), end.removeprefix(",")])


def indented(text: str) -> str:
    return "\n".join(f"    {line}" if line else "" for line in text.split("\n"))
