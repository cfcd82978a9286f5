"""`mapped.explain(...)`: what a person needs to port a map to `jit` and `shard_map` by hand."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import NamedSharding, Sharding

from .._lowering.flow import Step, axes_of
from .._lowering.jaxprs import struct_of
from .._lowering.named_map import NamedMap
from .._lowering.plan import Layout, MeshAxis, Plan
from .executable import Executable
from .request import Request
from .trees import namer


@dataclass(frozen=True)
class Axis:
    """A name of `size` rows, as `devices` x `steps` of a loop x a vectorised `block`."""

    name: Hashable
    size: int
    mesh_axes: tuple[Hashable, ...]
    devices: int
    steps: int
    block: int
    padding: int

    def __str__(self) -> str:
        where = f" on {', '.join(map(repr, self.mesh_axes))}" * bool(self.mesh_axes)
        padding = f", {self.padding} rows of padding" * bool(self.padding)
        return (
            f"{self.name!r}: {self.size} = {self.devices} devices{where} x {self.steps} loop steps "
            f"x block of {self.block}{padding}"
        )


@dataclass(frozen=True)
class Value:
    """An argument, result or lifted constant. A sharding of None is the compiler's to choose."""

    path: str
    shape: tuple[int, ...]
    dtype: Any
    sharding: Sharding | None
    donated: bool = False

    @property
    def bytes_per_device(self) -> int:
        """At most this, where the compiler chooses."""
        shape = self.sharding.shard_shape(self.shape) if self.sharding else self.shape
        return math.prod(shape) * self.dtype.itemsize

    def __str__(self) -> str:
        if isinstance(self.sharding, NamedSharding):
            where = f"NamedSharding(mesh, P({', '.join(map(repr, self.sharding.spec))}))"
        else:
            where = str(self.sharding or "no declared sharding")
        size = f"{'at most ' * (not self.sharding)}{self.bytes_per_device:,} bytes per device"
        shape = ",".join(map(str, self.shape))
        return f"{self.path}: {self.dtype}[{shape}], {where}, {size}" + ", donated" * self.donated


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, or read its fields."""

    title: str
    mesh_shape: dict[Hashable, int]
    axes: Sequence[Axis]
    arguments: Sequence[Value]
    results: Sequence[Value]
    collectives: Sequence[str]
    lifted: Sequence[Value]

    def __repr__(self) -> str:
        lines = [self.title + (f" on mesh {self.mesh_shape}" if self.mesh_shape else ", no mesh")]
        sections: dict[str, Sequence[Any]] = {
            "names": self.axes,
            "arguments": self.arguments,
            "results": self.results,
            "collectives": self.collectives,
            "lifted out of the closure": self.lifted,
        }
        for heading, entries in sections.items():
            lines.append(f"{heading}:" + " none" * (not entries))
            lines.extend(f"  {entry}" for entry in entries)
        return "\n".join(lines)


def explain(request: Request, executable: Executable) -> Explanation:
    program, named_map = executable.program, executable.program.named_map
    lifted = list(map(struct_of, program.constants.lifted))
    inputs: list[Any] = [*[program.lifted_sharding] * len(lifted), *program.in_shardings]
    outputs = program.out_shardings
    if named_map:
        collectives = _named_collectives(named_map, namer("result", program.out_tree))
    else:  # under pjit it is the compiler that decides
        compiled = executable.lower(request.leaves).compile()
        collectives = _compiled_collectives(compiled.as_text() or "")
        inputs = _filled_in(inputs, compiled.input_shardings)
        outputs = _filled_in(outputs, compiled.output_shardings)
    arguments = zip(program.in_avals, inputs[len(lifted) :], executable.donated)
    return Explanation(
        request.title,
        dict(program.mesh.shape) if program.mesh else {},
        [_axis(layout) for layout in named_map.plan.logical] if named_map else [],
        [Value(request.path(i), x.shape, x.dtype, s, d) for i, (x, s, d) in enumerate(arguments)],
        _values(namer("result", program.out_tree), program.out_avals, outputs),
        collectives,
        _values("constant {}".format, lifted, inputs),
    )


def _values(path: Callable[[int], str], avals: Any, shardings: Any) -> list[Value]:
    return [Value(path(i), x.shape, x.dtype, s) for i, (x, s) in enumerate(zip(avals, shardings))]


def _filled_in(declared: Sequence[Any], chosen: Any) -> list[Any]:
    """Some releases leave unused inputs out of what the compiler chose."""
    chosen = jax.tree.leaves(chosen, is_leaf=lambda node: node is None)
    return [a or b for a, b in zip(declared, chosen if len(chosen) == len(declared) else declared)]


def _counted(lines: Iterable[str]) -> list[str]:
    return [line + f" ({count} times)" * (count > 1) for line, count in Counter(lines).items()]


def _compiled_collectives(hlo: str) -> list[str]:
    found = re.findall(
        r"= (.+?) (all-\w+(?:-all)?|collective-permute|reduce-scatter)(?:-start)?\(", hlo
    )
    return _counted(f"{kind} to {re.sub('{.*?}', '', types)} per device" for types, kind in found)


def _axis(layout: Layout) -> Axis:
    parts = layout.devices, layout.steps, layout.block, layout.padding
    return Axis(layout.name, layout.size, layout.mesh_axes, *parts)


def _named_collectives(named_map: NamedMap, result_path: Callable[[int], str]) -> list[str]:
    plan, flow = named_map.plan, named_map.flow
    lines = _counted(
        _describe(plan, step) for step in flow.walk() if step.crosses and not step.inner
    )
    for leaf, (labels, varies) in enumerate(zip(named_map.out_labels, flow.outputs)):
        for layout in plan.ordered(varies.difference(labels)):
            lines.append(f"index 0 of {layout.name!r} for {result_path(leaf)}, {_reach([layout])}")
    return lines


def _describe(plan: Plan, step: Step) -> str:
    layouts = plan.own(axes_of(step.eqn))
    kind = {"compat_transfer": "psum", "reduce_scatter": "psum_scatter"}.get(step.kind, step.kind)
    aval = step.eqn.invars[0].aval
    names = ", ".join(repr(layout.name) for layout in layouts)
    if not step.crosses & (step.inputs[0] | step.outputs[0]):
        return f"{kind} of {aval.str_short()} over {names}, which it does not vary over: local"
    return f"{kind} of {aval.str_short()} over {names}, {_reach(layouts)}"


def _reach(layouts: Sequence[Layout]) -> str:
    axes = [a.name if isinstance(a, MeshAxis) else a for lay in layouts for a in lay.mesh_axes]
    return f"across mesh axes {', '.join(map(repr, axes))}" if axes else "within each device"
