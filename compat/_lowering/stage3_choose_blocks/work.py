"""What a traced body asks of a device, for each row of one name and for each block of them."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from ... import _seam
from ..jaxprs import nbytes
from ..stage1_plan.layouts import NO_NAMES, Names, Plan, union
from ..stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr, walk

#: A `while` does not say how often it runs, nor how much longer its slowest row runs than most.
_TRIPS, _STRAGGLING = 32, 4

LAPACK = {
    *("cholesky", "eig", "eigh", "geqrf", "hessenberg", "householder_product", "lu", "qr"),
    *("schur", "svd", "triangular_solve", "tridiagonal", "tridiagonal_solve"),
}
_LIBRARY = {*LAPACK, "conv_general_dilated", "dot_general", "fft", "sort", "top_k"}
_UNFUSED_PREFIXES = ("arg", "cum", "random_bits", "reduce", "scatter", "select_and_")
#: These touch only as much of their first operand as they pick or put.
_INDEXING_PREFIXES = ("dynamic_", "gather", "scatter")
CALLBACKS = {"debug_callback", "io_callback", "pure_callback"}


@dataclass(frozen=True)
class WorkEstimate:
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

    def __add__(self, other: "WorkEstimate") -> "WorkEstimate":
        return WorkEstimate(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))

    def __mul__(self, times: float) -> "WorkEstimate":
        return WorkEstimate(*(amount * times for amount in vars(self).values()))


class WorkCounter:
    """Walks a body for the sake of one name, while the other names keep their present blocks."""

    def __init__(self, plan: Plan, name: Hashable) -> None:
        self._plan, self._name = plan, name

    def work(self, body: AnnotatedJaxpr, alone: bool, repeats: bool = False) -> WorkEstimate:
        """`alone` is for a block of one row, which takes its own way through loops and branches.

        What all rows have in common is done once before the loop, unless it is nested.
        """
        total = WorkEstimate(kernels=1)
        for op in body.ops:
            if self._name in union([*op.in_names, *op.out_names]):
                total += self._nested(op, alone) if op.inner else self._simple(op)
            elif repeats:
                total += WorkEstimate(shared_bytes=sum(self._sizes(op.eqn.outvars, op.out_names)))
        return total + WorkEstimate(stored_bytes=sum(self._temporaries(body).values()))

    def peak_bytes(self, body: AnnotatedJaxpr) -> int:
        """The most that one row's temporaries take at any moment."""
        temporaries, peak, total = self._temporaries(body), 0, 0
        live: set[int] = set()
        for op in reversed(body.ops):
            for atom in set(map(id, op.eqn.invars)) - live:
                live.add(atom)
                total += temporaries.get(atom, 0)
            peak = max(peak, total + max(map(self.peak_bytes, op.inner), default=0))
            total -= sum(temporaries.get(id(var), 0) for var in op.eqn.outvars if id(var) in live)
        return peak

    def boundary_bytes(self, body: AnnotatedJaxpr) -> int:
        """One row's arguments and results."""
        jaxpr = body.jaxpr.jaxpr
        return self._of_row([*jaxpr.invars, *jaxpr.outvars], [*body.in_names, *body.out_names])

    def loop_state_bytes(self, body: AnnotatedJaxpr) -> int:
        """The most that a loop in the body goes over at each trip, for one row."""
        return max(map(self._revisited, walk(body.ops)), default=0)

    def lapack_flops(self, body: AnnotatedJaxpr) -> int:
        """One row's part of the largest LAPACK call."""
        calls = [op for op in walk(body.ops) if op.name in LAPACK]
        return max((self._flops(op) for op in calls if self._name in union(op.in_names)), default=0)

    def _nested(self, op: AnnotatedEqn, alone: bool) -> WorkEstimate:
        inner = sum((self.work(body, alone, True) for body in op.inner), WorkEstimate())
        inner += WorkEstimate(revisited_bytes=self._revisited(op))
        control = WorkEstimate(kernels=2)
        if op.name == "scan":
            return (inner + control) * op.eqn.params["length"]
        # Rows that must meet in a collective keep in step, even with a block each.
        apart = alone and not op.crosses
        if op.name == "cond":
            takes_every_branch = self._name in op.in_names[0] and not apart
            return control + (inner if takes_every_branch else inner * (1 / len(op.inner)))
        if op.name == "while":
            if self._name in op.inner[0].out_names[0] and not apart:
                carried = self._of_row(op.eqn.outvars, op.out_names)
                inner = (inner + WorkEstimate(elements=carried / 4)) * _STRAGGLING
            return (inner + control) * _TRIPS
        return inner + WorkEstimate(kernels=-len(op.inner))  # a call is inlined

    def _revisited(self, op: AnnotatedEqn) -> int:
        """A loop's constants and carry, but for those that it only indexes."""
        if op.name not in ("scan", "while"):
            return 0
        body = op.inner[-1]
        count = sum(_seam.scan_arity(op.eqn)) if op.name == "scan" else len(body.in_names)
        read_whole = {id(atom) for each in body.ops for atom, _ in _read_whole(each)}
        state = zip(body.jaxpr.jaxpr.invars[:count], body.in_names)
        return sum(self._of_row([var], [names]) for var, names in state if id(var) in read_whole)

    def _simple(self, op: AnnotatedEqn) -> WorkEstimate:
        touched = _read_whole(op)
        if not op.name.startswith(("dynamic_update", "scatter")):  # which write in place
            touched += zip(op.eqn.outvars, op.out_names)
        sizes = [(nbytes(atom.aval) * self._width(names), names) for atom, names in touched]
        largest = max((size for size, names in sizes if self._name in names), default=0)
        flops = self._flops(op)
        is_matrix = op.name == "dot_general" or op.name in LAPACK
        is_unshared = all(self._name in names for names in op.in_names)
        is_library_call = op.name in _LIBRARY and op.name != "dot_general"  # that may be inlined
        across = any(layout.mesh_axes for layout in self._plan.ordered(op.crosses))
        return WorkEstimate(
            # A library only reads or writes each number, at a quarter of the price of other work.
            elements=largest / (16 if flops else 4),
            flops=flops,
            unshared_flops=flops if is_matrix and is_unshared else 0,
            convolution_flops=flops if op.name == "conv_general_dilated" else 0,
            kernels=1 if _is_unfused(op) else 0,
            library_calls=1 if is_library_call else 0,
            rendezvous=1 if across or op.name in CALLBACKS else 0,
            shared_bytes=sum(size for size, names in sizes if self._name not in names),
        )

    def _flops(self, op: AnnotatedEqn) -> int:
        if op.name not in _LIBRARY:
            return 0
        avals: list[Any] = [atom.aval for atom in (*op.eqn.invars, *op.eqn.outvars)]
        numbers: Any = op.eqn.params.get("dimension_numbers")
        if op.name == "dot_general":
            left, _, result = avals
            (contracted, _), _ = numbers
            each = result.size * math.prod(left.shape[dim] for dim in contracted)
        elif op.name == "conv_general_dilated":
            _, filters, result = avals
            output_channels = max(filters.shape[numbers.rhs_spec[0]], 1)
            each = result.size * filters.size // output_channels
        elif op.name in LAPACK:
            each = max(aval.size for aval in avals) * avals[0].shape[-1]
        else:
            each = avals[0].size * 100  # a few passes, and little use of vector units
        return 2 * each * self._width(union(op.in_names))

    def _temporaries(self, body: AnnotatedJaxpr) -> dict[int, int]:
        """The bytes for each row of each stored value, by id, other than arguments and results."""
        contracted = {
            part: product.contracted
            for op in body.ops
            for product in (op.products or {}).values()
            for part in (product.op, product.transpose)
        }
        made: dict[int, int] = {}
        stored: dict[int, int] = {}
        for op in body.ops:
            for var, names in zip(op.eqn.outvars, op.out_names):
                made[id(var)] = self._of_row([var], [names - contracted.get(op, NO_NAMES)])
            if op.name == "cond":  # vmap gives each row a copy of every operand
                operands = zip(op.eqn.invars[1:], op.in_names[1:], op.inner[0].in_names)
                for atom, before, after in operands:
                    if before != after:
                        made[id(atom)] = self._of_row([atom], [after])
            if _is_unfused(op):
                atoms = map(id, [*op.eqn.invars, *op.eqn.outvars])
                stored.update((atom, made[atom]) for atom in atoms if atom in made)
        results = set(map(id, body.jaxpr.jaxpr.outvars))
        return {atom: size for atom, size in stored.items() if atom not in results}

    def _of_row(self, atoms: Sequence[Any], names: Sequence[Names]) -> int:
        return sum(n for n, each in zip(self._sizes(atoms, names), names) if self._name in each)

    def _sizes(self, atoms: Sequence[Any], names: Sequence[Names]) -> list[int]:
        return [nbytes(atom.aval) * self._width(each) for atom, each in zip(atoms, names)]

    def _width(self, names: Names) -> int:
        return math.prod(lay.block for lay in self._plan.own(names) if lay.name != self._name)


def _read_whole(op: AnnotatedEqn) -> list[tuple[Any, Names]]:
    """The operands, with their names, but for one that is only indexed."""
    operands = list(zip(op.eqn.invars, op.in_names))
    return operands[1:] if op.name.startswith(_INDEXING_PREFIXES) else operands


def _is_unfused(op: AnnotatedEqn) -> bool:
    """Whether the compiler keeps the operands and results in memory. It fuses the rest away."""
    if op.name == "jit" or op.name.startswith("custom_"):
        return any(_is_unfused(inner) for body in op.inner for inner in body.ops)
    return bool(op.inner) or op.name in _LIBRARY or op.name.startswith(_UNFUSED_PREFIXES)
