"""What a traced body asks of a device, for each row of one name and for each block of them."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _seam
from .flow import NO_NAMES, Flow, Step, union
from .jaxprs import nbytes
from .plan import Names, Plan

#: A `while` does not say how often it runs, nor how much longer its slowest row runs than most.
_TRIPS, _STRAGGLING = 32, 4

_LAPACK = {
    *("cholesky", "eig", "eigh", "geqrf", "hessenberg", "householder_product", "lu", "qr"),
    *("schur", "svd", "triangular_solve", "tridiagonal", "tridiagonal_solve"),
}
_LIBRARY = {*_LAPACK, "conv_general_dilated", "dot_general", "fft", "sort", "top_k"}
_UNFUSED_PREFIXES = ("arg", "cum", "random_bits", "reduce", "scatter", "select_and_")
#: These touch only as much of their first operand as they pick or put.
_INDEXING_PREFIXES = ("dynamic_", "gather", "scatter")
_CALLBACKS = {"debug_callback", "io_callback", "pure_callback"}


@dataclass(frozen=True)
class Demands:
    # For each row:
    elements: float = 0
    flops: float = 0
    #: Those of the flops that involve no shared operand, and those that are convolutions.
    unshared_flops: float = 0
    convolution_flops: float = 0
    stored_bytes: float = 0
    #: What the body's own loops go over again at each trip.
    revisited_bytes: float = 0
    # For each block, however wide:
    kernels: float = 0
    library_calls: float = 0
    rendezvous: float = 0
    shared_bytes: float = 0

    def __add__(self, other: "Demands") -> "Demands":
        return Demands(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))

    def __mul__(self, times: float) -> "Demands":
        return Demands(*(amount * times for amount in vars(self).values()))


class Survey:
    """Walks a body for the sake of one name, while the other names keep their present blocks."""

    def __init__(self, plan: Plan, name: Hashable) -> None:
        self._plan, self._name = plan, name

    def demands(self, flow: Flow, alone: bool, repeats: bool = False) -> Demands:
        """`alone` is for a block of one row, which takes its own way through loops and branches.

        What all rows have in common is done once before the loop, unless it is nested.
        """
        total = Demands(kernels=1)
        for step in flow.steps:
            if self._name in union([*step.inputs, *step.outputs]):
                total += self._nested(step, alone) if step.inner else self._simple(step)
            elif repeats:
                total += Demands(shared_bytes=sum(self._sizes(step.eqn.outvars, step.outputs)))
        return total + Demands(stored_bytes=sum(self._temporaries(flow).values()))

    def peak_bytes(self, flow: Flow) -> int:
        """The most that one row's temporaries take at any moment."""
        temporaries, peak, total = self._temporaries(flow), 0, 0
        live: set[int] = set()
        for step in reversed(flow.steps):
            for atom in set(map(id, step.eqn.invars)) - live:
                live.add(atom)
                total += temporaries.get(atom, 0)
            peak = max(peak, total + max(map(self.peak_bytes, step.inner), default=0))
            total -= sum(temporaries.get(id(var), 0) for var in step.eqn.outvars if id(var) in live)
        return peak

    def boundary_bytes(self, flow: Flow) -> int:
        """One row's arguments and results."""
        jaxpr = flow.jaxpr.jaxpr
        return self._of_row([*jaxpr.invars, *jaxpr.outvars], [*flow.inputs, *flow.outputs])

    def loop_state_bytes(self, flow: Flow) -> int:
        """The most that a loop in the body goes over at each trip, for one row."""
        return max(map(self._revisited, flow.walk()), default=0)

    def lapack_flops(self, flow: Flow) -> int:
        """One row's part of the largest LAPACK call."""
        calls = [s for s in flow.walk() if s.kind in _LAPACK and self._name in union(s.inputs)]
        return max(map(self._flops, calls), default=0)

    def _nested(self, step: Step, alone: bool) -> Demands:
        inner = sum((self.demands(flow, alone, True) for flow in step.inner), Demands())
        inner += Demands(revisited_bytes=self._revisited(step))
        if step.kind == "scan":
            return (inner + Demands(kernels=2)) * step.eqn.params["length"]
        # Rows that must meet in a collective keep in step, even with a block each.
        apart = alone and not step.crosses
        if step.kind == "cond":
            in_step = self._name in step.inputs[0] and not apart
            return Demands(kernels=2) + (inner if in_step else inner * (1 / len(step.inner)))
        if step.kind == "while":
            if self._name in step.inner[0].outputs[0] and not apart:
                carried = self._of_row(step.eqn.outvars, step.outputs)
                inner = (inner + Demands(elements=carried / 4)) * _STRAGGLING
            return (inner + Demands(kernels=2)) * _TRIPS
        return inner + Demands(kernels=-len(step.inner))  # a call is inlined

    def _revisited(self, step: Step) -> int:
        """A loop's constants and carry, but for those that it only indexes."""
        if step.kind not in ("scan", "while"):
            return 0
        body = step.inner[-1]
        count = sum(_seam.scan_arity(step.eqn)) if step.kind == "scan" else len(body.inputs)
        read_whole = {
            id(atom)
            for each in body.steps
            for atom in each.eqn.invars[each.kind.startswith(_INDEXING_PREFIXES) :]
        }
        state = zip(body.jaxpr.jaxpr.invars[:count], body.inputs)
        return sum(self._of_row([var], [names]) for var, names in state if id(var) in read_whole)

    def _simple(self, step: Step) -> Demands:
        skip = step.kind.startswith(_INDEXING_PREFIXES)
        atoms, names = [*step.eqn.invars[skip:]], [*step.inputs[skip:]]
        if not (skip and ("update" in step.kind or "scatter" in step.kind)):
            atoms, names = atoms + step.eqn.outvars, [*names, *step.outputs]
        sizes = list(zip(self._sizes(atoms, names), names))
        flops, is_convolution = self._flops(step), step.kind == "conv_general_dilated"
        is_matrix = step.kind == "dot_general" or step.kind in _LAPACK
        across = any(layout.mesh_axes for layout in self._plan.ordered(step.crosses))
        return Demands(
            # A library only reads or writes each number, at a quarter of the price of other work.
            elements=max((n for n, each in sizes if self._name in each), default=0)
            / (16 if flops else 4),
            flops=flops,
            unshared_flops=flops * all(self._name in each for each in step.inputs) * is_matrix,
            convolution_flops=flops * is_convolution,
            kernels=_is_unfused(step),
            library_calls=step.kind in _LIBRARY and step.kind != "dot_general",  # may be inlined
            rendezvous=across or step.kind in _CALLBACKS,
            shared_bytes=sum(n for n, each in sizes if self._name not in each),
        )

    def _flops(self, step: Step) -> int:
        if step.kind not in _LIBRARY:
            return 0
        avals: list[Any] = [atom.aval for atom in (*step.eqn.invars, *step.eqn.outvars)]
        numbers: Any = step.eqn.params.get("dimension_numbers")
        if step.kind == "dot_general":
            each = avals[2].size * math.prod(avals[0].shape[dim] for dim in numbers[0][0])
        elif step.kind == "conv_general_dilated":
            each = avals[2].size * avals[1].size // max(avals[1].shape[numbers.rhs_spec[0]], 1)
        elif step.kind in _LAPACK:
            each = max(aval.size for aval in avals) * avals[0].shape[-1]
        else:
            each = avals[0].size * 100  # a few passes, and little use of vector units
        return 2 * each * self._width(union(step.inputs))

    def _temporaries(self, flow: Flow) -> dict[int, int]:
        """The bytes for each row of each stored value, by id, other than arguments and results."""
        summed = {
            part: step.crosses
            for step in flow.steps
            for product in (step.products or {}).values()
            for part in product
        }
        made: dict[int, int] = {}
        stored: dict[int, int] = {}
        for step in flow.steps:
            for var, names in zip(step.eqn.outvars, step.outputs):
                made[id(var)] = self._of_row([var], [names - summed.get(step, NO_NAMES)])
            if step.kind == "cond":  # vmap gives each row a copy of every operand
                operands = zip(step.eqn.invars[1:], step.inputs[1:], step.inner[0].inputs)
                for atom, before, after in operands:
                    if before != after:
                        made[id(atom)] = self._of_row([atom], [after])
            if _is_unfused(step):
                atoms = map(id, [*step.eqn.invars, *step.eqn.outvars])
                stored.update((atom, made[atom]) for atom in atoms if atom in made)
        results = set(map(id, flow.jaxpr.jaxpr.outvars))
        return {atom: size for atom, size in stored.items() if atom not in results}

    def _of_row(self, atoms: Sequence[Any], names: Sequence[Names]) -> int:
        return sum(n for n, each in zip(self._sizes(atoms, names), names) if self._name in each)

    def _sizes(self, atoms: Sequence[Any], names: Sequence[Names]) -> list[int]:
        return [nbytes(atom.aval) * self._width(each) for atom, each in zip(atoms, names)]

    def _width(self, names: Names) -> int:
        return math.prod(lay.block for lay in self._plan.own(names) if lay.name != self._name)


def _is_unfused(step: Step) -> bool:
    """Whether the compiler keeps the operands and results in memory. It fuses the rest away."""
    if step.kind == "jit" or step.kind.startswith("custom_"):
        return any(map(_is_unfused, (inner for flow in step.inner for inner in flow.steps)))
    return bool(step.inner) or step.kind in _LIBRARY or step.kind.startswith(_UNFUSED_PREFIXES)
