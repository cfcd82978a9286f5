"""What a traced body shows of the work for one row of a name."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from .... import _jax
from ..jaxprs import nbytes
from ..stage1_plan.layouts import NO_NAMES, Names, Plan, union
from ..stage2_analyse.annotated import AnnotatedEqn, AnnotatedJaxpr, walk

LAPACK = {
    *("cholesky", "eig", "eigh", "geqrf", "hessenberg", "householder_product", "lu", "qr"),
    *("schur", "svd", "triangular_solve", "tridiagonal", "tridiagonal_solve"),
}
_LIBRARY = {*LAPACK, "conv_general_dilated", "dot_general", "fft", "sort", "top_k"}
_REDUCING_PREFIXES = ("arg", "reduce")
_UNFUSED_PREFIXES = (*_REDUCING_PREFIXES, "cum", "random_bits", "scatter", "select_and_")
#: These touch only as much of their first operand as they pick or put.
_INDEXING_PREFIXES = ("dynamic_", "gather", "scatter")
CALLBACKS = {"debug_callback", "io_callback", "pure_callback"}


class LoopWork(NamedTuple):
    #: What one row goes over again at each trip.
    state_bytes: int
    #: A `while` does not say, and counts as endless.
    trips: float
    #: Whether rows can need different numbers of trips.
    is_ragged: bool


class RowWork:
    """The other names keep their present blocks."""

    def __init__(self, plan: Plan, name: Hashable, body: AnnotatedJaxpr) -> None:
        self._plan, self._name, self._body = plan, name, body
        self._own_ops = [op for op in walk(body.ops) if name in union(op.in_names)]

    @cached_property
    def peak_bytes(self) -> int:
        """The most that one row's temporaries can take at any moment."""
        return self._peak(self._body, only_sure=False)

    @cached_property
    def stored_bytes(self) -> int:
        """The same, without those that XLA may feed straight into a reduction."""
        return self._peak(self._body, only_sure=True)

    @property
    def boundary_bytes(self) -> int:
        """One row's arguments and results."""
        body, jaxpr = self._body, self._body.jaxpr.jaxpr
        return self._of_row([*jaxpr.invars, *jaxpr.outvars], [*body.in_names, *body.out_names])

    @property
    def result_bytes(self) -> int:
        return self._of_row(self._body.jaxpr.jaxpr.outvars, self._body.out_names)

    @cached_property
    def convolution_width(self) -> int:
        """The most pairs of an input and an output channel in one group; 0 with no convolution."""
        return max(map(_channel_pairs, self._named("conv_general_dilated")), default=0)

    @property
    def longest_sum(self) -> int:
        """The most numbers of one row that a sum or a product of vectors adds up."""
        sums = *self._named("reduce_sum"), *self._products(result_rank=0)
        terms: Iterator[Any] = (op.eqn.invars[0] for op in sums)
        return max((atom.aval.size for atom in terms), default=0)

    @property
    def multiplies_matrices(self) -> bool:
        products: Iterator[Any] = self._named("dot_general")
        # Not an outer product, which contracts nothing.
        return any(
            op.eqn.outvars[0].aval.ndim > 1 and op.eqn.params["dimension_numbers"][0][0]
            for op in products
        )

    @property
    def has_fft_of_vector(self) -> bool:
        operands: Iterator[Any] = (op.eqn.invars[0] for op in self._named("fft"))
        return any(atom.aval.ndim == 1 for atom in operands)

    @property
    def is_straight(self) -> bool:
        """Whether it is free of branches, loops and calls of LAPACK."""
        return not any(self._named("cond", "scan", "while", *LAPACK))

    @cached_property
    def lapack_flops(self) -> int:
        """One row's part of the largest LAPACK call."""
        return max(map(self._lapack_flops, self._named(*LAPACK)), default=0)

    @cached_property
    def shared_matrix_bytes(self) -> int:
        """Of the shared operands of products, which a block of rows multiplies by at once."""
        operands = (pair for op in self._named("dot_general") for pair in _read_whole(op))
        shared: list[Any] = [atom.aval for atom, names in operands if self._name not in names]
        return sum(nbytes(aval) for aval in shared if aval.ndim > 1)

    @property
    def indexed_bytes(self) -> int:
        """All that one row gathers and scatters."""
        gathers, scatters = self._named("gather"), self._named("scatter", "scatter-add")
        gathered = sum(self._of_row(op.eqn.outvars, op.out_names) for op in gathers)
        return gathered + sum(self._of_row(op.eqn.invars[2:], op.out_names) for op in scatters)

    @property
    def multiplies_by_transpose(self) -> bool:
        transposed = {id(op.eqn.outvars[0]) for op in self._named("transpose")}
        with_vectors = self._products(result_rank=1)
        return any(id(atom) in transposed for op in with_vectors for atom in op.eqn.invars)

    @property
    def branch_bytes(self) -> int:
        """The largest value in a branch that rows take differently."""
        branches = [op for op in self._named("cond") if self._name in op.in_names[0]]
        inner = (each for op in branches for body in op.inner for each in walk(body.ops))
        return max((self._of_row(op.eqn.invars, op.in_names) for op in inner), default=0)

    @property
    def loops(self) -> Iterator[LoopWork]:
        for op in self._named("scan", "while"):
            is_ragged = op.name == "while" and self._name in op.inner[0].out_names[0]
            yield LoopWork(self._revisited(op), op.eqn.params.get("length", math.inf), is_ragged)
        # Python may have unrolled one: a run of products of the row's own matrix with vectors.
        products = self._products(result_rank=1)
        matrices = Counter(self._of_row(op.eqn.invars, op.in_names) for op in products)
        yield from (LoopWork(size, count, is_ragged=False) for size, count in matrices.items())

    def _named(self, *primitives: str) -> Iterator[AnnotatedEqn]:
        return (op for op in self._own_ops if op.name in primitives)

    def _products(self, result_rank: int) -> Iterator[AnnotatedEqn]:
        products: Iterator[Any] = self._named("dot_general")
        return (op for op in products if op.eqn.outvars[0].aval.ndim == result_rank)

    def _lapack_flops(self, op: AnnotatedEqn) -> int:
        avals: list[Any] = [atom.aval for atom in (*op.eqn.invars, *op.eqn.outvars)]
        each = max(aval.size for aval in avals) * avals[0].shape[-1]
        return 2 * each * self._width(union(op.in_names))

    def _peak(self, body: AnnotatedJaxpr, only_sure: bool) -> int:
        temporaries, peak, total = self._temporaries(body), 0, 0
        for atom in _only_reduced(body) if only_sure else ():
            temporaries.pop(atom, None)
        live: set[int] = set()
        for op in reversed(body.ops):
            for atom in set(map(id, op.eqn.invars)) - live:
                live.add(atom)
                total += temporaries.get(atom, 0)
            within = max((self._peak(inner, only_sure) for inner in op.inner), default=0)
            peak = max(peak, total + within + self._transposed_for_scan(op))
            total -= sum(temporaries.get(id(var), 0) for var in op.eqn.outvars if id(var) in live)
        return peak

    def _transposed_for_scan(self, op: AnnotatedEqn) -> int:
        """`vmap` copies what a scan runs over and what it stacks, to put the steps first."""
        if op.name != "scan":
            return 0
        consts, carry = _jax.scan_arity(op.eqn)
        read = self._of_row(op.eqn.invars[consts + carry :], op.in_names[consts + carry :])
        return read + self._of_row(op.eqn.outvars[carry:], op.out_names[carry:])

    def _revisited(self, op: AnnotatedEqn) -> int:
        """A loop's constants and carry, but for those that it only indexes."""
        body = op.inner[-1]
        count = sum(_jax.scan_arity(op.eqn)) if op.name == "scan" else len(body.in_names)
        read_whole = {id(atom) for each in body.ops for atom, _ in _read_whole(each)}
        state = zip(body.jaxpr.jaxpr.invars[:count], body.in_names)
        return sum(self._of_row([var], [names]) for var, names in state if id(var) in read_whole)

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


def _channel_pairs(op: AnnotatedEqn) -> int:
    kernel: Any = op.eqn.invars[1].aval
    params = op.eqn.params
    outputs, inputs, *_ = (kernel.shape[dim] for dim in params["dimension_numbers"].rhs_spec)
    return inputs * outputs // (params["feature_group_count"] * params["batch_group_count"])


def _read_whole(op: AnnotatedEqn) -> list[tuple[Any, Names]]:
    """The operands, with their names, but for one that is only indexed."""
    operands = list(zip(op.eqn.invars, op.in_names))
    return operands[1:] if op.name.startswith(_INDEXING_PREFIXES) else operands


def _only_reduced(body: AnnotatedJaxpr) -> set[int]:
    """The ids of the values that fused code makes, and that nothing but one reduction reads.

    In a batch, XLA does not fuse a gather.
    """
    readers = Counter(id(atom) for op in body.ops for atom in op.eqn.invars)
    reductions = [op for op in body.ops if op.name.startswith(_REDUCING_PREFIXES)]
    fused = [*reductions, *(op for op in body.ops if not _is_unfused(op) and op.name != "gather")]
    made = {id(var) for op in fused for var in op.eqn.outvars if readers[id(var)] == 1}
    return made.intersection(id(atom) for op in reductions for atom in op.eqn.invars)


def _is_unfused(op: AnnotatedEqn) -> bool:
    """Whether the compiler keeps the operands and results in memory. It fuses the rest away."""
    if op.name == "jit" or op.name.startswith("custom_"):
        return any(_is_unfused(inner) for body in op.inner for inner in body.ops)
    return bool(op.inner) or op.name in _LIBRARY or op.name.startswith(_UNFUSED_PREFIXES)
