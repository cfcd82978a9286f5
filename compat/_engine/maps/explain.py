"""`mapped.explain(...)`: how a call is laid out over the devices."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import jax
from jax.sharding import NamedSharding, Sharding

from ..._errors import listed
from ..lowering.stage1_plan.layouts import Layout, MeshAxis, Plan, mesh_axes
from ..lowering.stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr, walk
from ..lowering.stage4_rewrite.named_map import NamedMap
from .call import Call
from .call_plan import CallPlan
from .executable import Executable
from .trees import namer

#: What users call the primitives whose names differ.
_PUBLIC_NAMES = {"compat_transfer": "psum", "reduce_scatter": "psum_scatter"}
#: A section with more lines than this is summed up.
_LONGEST_SECTION = 6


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
        where = f" on {listed(self.mesh_axes)}" if self.mesh_axes else ""
        padding = f", {self.padding} rows of padding" if self.padding else ""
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
        shape = ",".join(map(str, self.shape))
        return f"{self.path}: {self.dtype}[{shape}], {self.placed(self.bytes_per_device)}"

    def placed(self, bytes_per_device: int) -> str:
        if isinstance(self.sharding, NamedSharding):
            where = f"NamedSharding(mesh, P({', '.join(map(repr, self.sharding.spec))}))"
        else:
            where = str(self.sharding or "no declared sharding")
        size = f"{'' if self.sharding else 'at most '}{bytes_per_device:,} bytes per device"
        return ", ".join([where, size, *["donated"] * self.donated])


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
    #: What the rest is read from.
    plan: CallPlan

    @property
    def bytes_per_device(self) -> int:
        """Of arguments, results and lifted constants. Temporaries are the compiler's affair."""
        return sum(x.bytes_per_device for x in (*self.arguments, *self.results, *self.lifted))

    def in_full(self) -> str:
        """With a line for every leaf and every type of collective."""
        return self._text(self.arguments, self.results, self.collectives, self.lifted)

    def __repr__(self) -> str:
        arguments, results, lifted = map(_grouped, (self.arguments, self.results, self.lifted))
        collectives = _without_types(self.collectives)
        text = self._text(arguments, results, collectives, lifted)
        return text if text == self.in_full() else f"{text}\n`in_full()` lists every leaf."

    def _text(self, *entries: Sequence[Any]) -> str:
        lines = [
            f"{self.title} on mesh {self.mesh_shape}"
            if self.mesh_shape
            else f"{self.title}, no mesh",
            f"made at {self.plan.made_at}, called at {self.plan.called_at}",
        ]
        headings = "names", "arguments", "results", "collectives", "lifted out of the closure"
        for heading, section in zip(headings, (self.axes, *entries)):
            lines.append(f"{heading}:" if section else f"{heading}: none")
            lines.extend(f"  {entry}" for entry in section)
        lines.append(f"in all: {self.bytes_per_device:,} bytes per device")
        return "\n".join(lines + self._timings())

    def _timings(self) -> list[str]:
        def option(blocks: Mapping[Hashable, int]) -> str:
            return f"chunk_size={max(blocks.values()) if len(blocks) == 1 else dict(blocks)}"

        if not self.plan.timings:
            return []
        chosen = {axis.name: axis.block for axis in self.axes}
        lines = [
            f"  {option(blocks)}: {seconds * 1e3:.3g} ms" for blocks, seconds in self.plan.timings
        ]
        return ["measured:", *lines, f"to measure no more, write {option(chosen)}"]


def _grouped(values: Sequence[Value]) -> Sequence[Any]:
    """A line for each layout, under the path that its leaves share."""
    if len(values) <= _LONGEST_SECTION:
        return values
    groups: dict[str, list[Value]] = {}
    for value in values:
        groups.setdefault(value.placed(0), []).append(value)
    return [
        f"{_shared_path(group)}: {len(group)} leaves, "
        + group[0].placed(sum(value.bytes_per_device for value in group))
        if group[1:]
        else group[0]
        for group in groups.values()
    ]


def _shared_path(group: Sequence[Value]) -> str:
    """Such as `args[0]['params']`, or else `args[1], args[2]`."""
    steps = [re.findall(r"^\w+|\[.*?\]|\.\w+", value.path.partition(" (")[0]) for value in group]
    shared = "".join(same[0] for same in takewhile(lambda same: len({*same}) == 1, zip(*steps)))
    roots = dict.fromkeys("".join(each[:2]) for each in steps)
    return shared if len(roots) == 1 or len(roots) > _LONGEST_SECTION else ", ".join(roots)


def _without_types(collectives: Sequence[str]) -> Sequence[str]:
    if len(collectives) <= _LONGEST_SECTION:
        return collectives
    kinds = []
    for line in collectives:
        times = re.search(r" \((\d+) times\)$", line)
        line = line.removesuffix(times[0]) if times else line
        kind = re.sub(r" of \S+\[.*?\](?= over)| to .* per device| for result.*(?=, )", "", line)
        kinds += [kind] * int(times[1] if times else 1)
    return _counted(kinds)


def explain(plan: CallPlan, call: Call, executable: Executable) -> Explanation:
    lifted_count, result_path = len(plan.lifted), namer("result", plan.results.tree)
    inputs = [plan.lifted_sharding] * lifted_count + list(plan.arguments.shardings)
    outputs = plan.results.shardings
    if plan.names:
        collectives = _named_collectives(executable.program.as_named_map(), result_path)
    else:  # under pjit it is the compiler that decides
        compiled = executable.lower(call.leaves).compile()
        collectives = _compiled_collectives(compiled.as_text() or "")
        inputs = _filled_in(inputs, compiled.input_shardings)
        outputs = _filled_in(outputs, compiled.output_shardings)
    arguments = zip(plan.arguments.avals, inputs[lifted_count:], plan.donated)
    return Explanation(
        plan.title,
        dict(plan.mesh.shape) if plan.mesh else {},
        [_axis(layout) for layout in plan.names.logical] if plan.names else [],
        [
            Value(call.path(i), plan.placed_shape(i), x.dtype, s, d)
            for i, (x, s, d) in enumerate(arguments)
        ],
        _values(result_path, plan.results.avals, outputs),
        collectives,
        _values("constant {}".format, plan.lifted, inputs),
        plan,
    )


def explain_shard_map(plan: CallPlan, paths: Sequence[str], body: AnnotatedJaxpr) -> Explanation:
    assert plan.mesh and plan.names
    arguments, results = plan.arguments, plan.results
    return Explanation(
        plan.title,
        dict(plan.mesh.shape),
        list(map(_axis, plan.names.logical)),
        _values(paths.__getitem__, arguments.avals, arguments.shardings),
        _values(namer("result", results.tree), results.avals, results.shardings),
        _collectives_in(body, plan.names),
        [],
        plan,
    )


def _values(path: Callable[[int], str], avals: Any, shardings: Any) -> list[Value]:
    return [Value(path(i), x.shape, x.dtype, s) for i, (x, s) in enumerate(zip(avals, shardings))]


def _filled_in(declared: Sequence[Any], chosen: Any) -> list[Any]:
    """Some releases leave unused inputs out of what the compiler chose."""
    chosen = jax.tree.leaves(chosen, is_leaf=lambda node: node is None)
    return [a or b for a, b in zip(declared, chosen if len(chosen) == len(declared) else declared)]


def _counted(lines: Iterable[str]) -> list[str]:
    return [line if n == 1 else f"{line} ({n} times)" for line, n in Counter(lines).items()]


def _compiled_collectives(hlo: str) -> list[str]:
    found = re.findall(
        r"= (.+?) (all-\w+(?:-all)?|collective-permute|reduce-scatter)(?:-start)?\(", hlo
    )
    return _counted(f"{kind} to {re.sub('{.*?}', '', types)} per device" for types, kind in found)


def _axis(layout: Layout) -> Axis:
    parts = layout.devices, layout.steps, layout.block, layout.padding
    return Axis(layout.name, layout.size, layout.mesh_axes, *parts)


def _collectives_in(body: AnnotatedJaxpr, plan: Plan) -> list[str]:
    return _counted(_describe(plan, op) for op in walk(body.ops) if op.crosses and not op.inner)


def _named_collectives(named_map: NamedMap, result_path: Callable[[int], str]) -> list[str]:
    lines = _collectives_in(named_map.body, named_map.plan)
    for leaf, omitted in enumerate(named_map.omitted()):
        for layout in omitted:
            lines.append(f"index 0 of {layout.name!r} for {result_path(leaf)}, {_reach([layout])}")
    return lines


def _describe(plan: Plan, op: AnnotatedEqn) -> str:
    layouts = plan.own(op.axes)
    what = f"{_PUBLIC_NAMES.get(op.name, op.name)} of {op.eqn.invars[0].aval.str_short()}"
    names = listed(layout.name for layout in layouts)
    if not op.crosses & (op.in_names[0] | op.out_names[0]):
        return f"{what} over {names}, which it does not vary over: local"
    return f"{what} over {names}, {_reach(layouts)}"


def _reach(layouts: Sequence[Layout]) -> str:
    axes = [axis.name if isinstance(axis, MeshAxis) else axis for axis in mesh_axes(layouts)]
    return f"across mesh axes {listed(axes)}" if axes else "within each device"
