"""Compiles a program once, and runs it on arguments wherever they are."""

import operator
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from .. import _seam
from .._lowering.jaxprs import struct_of
from . import donation, hosts, placement, shortcuts
from .program import Program
from .request import Request, Slot, function_name, with_positions_from_start
from .shortcuts import OtherSignature, Shortcut


class _Admission(threading.local):
    executable: "Executable | None" = None


_admitted = _Admission()


class Executable:
    def __init__(self, program: Program, request: Request, donated: Sequence[Slot]) -> None:
        self.program = program
        self.title = request.title
        self.tree = request.tree
        self._name = function_name(request.fun)
        self._host_local = request.host_local
        slots = with_positions_from_start(donated, request.arguments.positional_count)
        self.donated_args = [i for i, s in enumerate(request.arguments.dynamic_slots) if s in slots]
        self.donated = [slot in slots for slot in request.slot_of_leaves()]
        self.undeclared = [i for i, s in enumerate(program.in_shardings) if s is None]
        self._compiled: dict[Any, tuple[Any, list[Any]]] = {}

    @cached_property
    def home(self) -> Sharding | None:
        """Replicated over the devices that the program runs on, if those are known."""
        program = self.program
        if program.mesh is not None:
            return NamedSharding(program.mesh, PartitionSpec())
        declared = next(filter(None, [*program.in_shardings, *program.out_shardings]), None)
        return declared and placement.replicated_like(declared)

    @cached_property
    def jitted(self) -> Any:
        """Takes the user's dynamic arguments, after the lifted constants if there are any."""
        program, lifts = self.program, bool(self.program.constants.lifted)

        def run(*args: Any) -> Any:
            if _admitted.executable is not self:
                raise OtherSignature
            lifted = args[0] if lifts else ()
            leaves = jax.tree.leaves(args[lifts:])
            return program.out_tree.unflatten(program.run(lifted, leaves, False))

        run.__name__ = self._name
        shardings: dict[str, Any] = {}
        if any(program.in_shardings) or (lifts and program.lifted_sharding):
            declared = self.tree.unflatten(program.in_shardings)
            shardings["in_shardings"] = (program.lifted_sharding,) * lifts + declared
        if any(program.out_shardings):
            shardings["out_shardings"] = program.out_tree.unflatten(program.out_shardings)
        return jax.jit(
            run,
            donate_argnums=[i + lifts for i in self.donated_args],
            keep_unused=program.keep_unused or lifts,
            **shardings,
        )

    def run(self, request: Request) -> tuple[Any, Shortcut | None]:
        """The result, and a quicker way to make calls like this one, if no argument had to move."""
        program, leaves = self.program, request.leaves
        exact = all(map(placement.is_exactly_at, leaves, program.in_shardings))
        placed = leaves if exact and not self.undeclared else self.place(leaves)
        if self.donated_args:
            placed = list(placed)
            donation.separate_twins(placed, self.donated)
        unmoved = all(map(operator.is_, placed, leaves))
        if program.constants.lifted or not (exact or self.undeclared):
            # One executable serves host and device inputs, where `jit` would compile for each.
            compiled = self.compiled(placed)
            usable = unmoved and not self.undeclared
            shortcut = shortcuts.guarded(*compiled, self.tree, leaves) if usable else None
            result = self.call_compiled(compiled, placed)
        else:
            shortcut = self.jitted if unmoved else None
            result = self._admitting(self.jitted, *self.tree.unflatten(placed))
        self.note_donation(leaves)
        if shortcut and self.donated_args:
            shortcut = shortcuts.donating(shortcut, self.donated, self.title)
        if shortcut and _seam.DELETED_INPUTS_CAN_DEADLOCK:
            shortcut = shortcuts.refusing_deleted(shortcut)
        return result, shortcut

    def run_traced(self, leaves: Sequence[Any], explicit_mesh: Mesh | None) -> Any:
        """Run under a transform, where nothing is donated and shardings are only constraints."""
        operands = self.program.constants.lifted, leaves
        if explicit_mesh is not None:
            specs = [getattr(s, "spec", PartitionSpec()) for s in self.program.out_shardings]
            out_specs = self.program.out_tree.unflatten(specs)
            return _seam.call_with_auto_axes(self._traceable, operands, explicit_mesh, out_specs)
        try:
            return self._traceable(*operands)
        except ValueError as error:
            # An eager grad or vmap hides where its arrays are, until `jit` objects.
            if self.home is None or "incompatible devices" not in str(error):
                raise
        return self._traceable(*jax.device_put(operands, self.home))

    def place(self, leaves: Sequence[Any]) -> list[Any]:
        placed = list(leaves)
        for leaf, sharding in enumerate(self.program.in_shardings):
            if self._host_local and self._host_local[leaf]:
                shape, donated = self.program.in_avals[leaf].shape, self.donated[leaf]
                placed[leaf] = hosts.to_global(leaves[leaf], shape, sharding or self.home, donated)
            elif sharding is not None:
                placed[leaf] = placement.place(leaves[leaf], sharding, self.donated[leaf])
        strays = [placed[leaf] for leaf in self.undeclared]
        strays = placement.gather_strays(strays, self.home, bool(self.donated_args))
        for leaf, x in zip(self.undeclared, strays):
            placed[leaf] = x
        return placed

    def lower(self, leaves: Sequence[Any]) -> Any:
        """`leaves` matter only where no sharding is declared."""
        program = self.program
        lifted = [_abstract(struct_of(x), program.lifted_sharding, x) for x in self._lifted]
        args = self.tree.unflatten(map(_abstract, program.in_avals, program.in_shardings, leaves))
        return self._admitting(self.jitted.lower, *[lifted] * bool(lifted), *args)

    def compiled(self, leaves: Sequence[Any]) -> tuple[Any, list[Any]]:
        key = tuple(_own_sharding(leaves[leaf]) for leaf in self.undeclared)
        if key not in self._compiled:
            compiled = _seam.compile_as_if_called(self.lower(leaves))
            self._compiled[key] = self.with_constants(compiled)
        return self._compiled[key]

    def with_constants(self, compiled: Any) -> tuple[Any, list[Any]]:
        """Send the lifted constants to their devices, once, sharded as the compiler wants them."""
        if not self._lifted:
            return compiled, []
        placed = [
            placement.snapshot(x, sharding)
            for x, sharding in zip(self._lifted, compiled.input_shardings[0][0])
        ]
        return compiled, [placed]

    def call_compiled(self, compiled: tuple[Any, list[Any]], placed: Sequence[Any]) -> Any:
        function, lifted = compiled
        return function(*lifted, *self.tree.unflatten(placed))

    def note_donation(self, leaves: Sequence[Any]) -> None:
        donation.record(compress(leaves, self.donated), self.title)

    @cached_property
    def _lifted(self) -> list[Any]:
        lifted = self.program.constants.lifted
        return (
            lifted if self.program.lifted_sharding else placement.gather_strays(lifted, self.home)
        )

    @cached_property
    def _traceable(self) -> Any:
        program = self.program

        def run(lifted: Sequence[Any], leaves: Sequence[Any]) -> Any:
            return program.out_tree.unflatten(program.run(lifted, leaves, True))

        run.__name__ = self._name
        return jax.jit(run)

    def _admitting(self, function: Any, *args: Any) -> Any:
        before, _admitted.executable = _admitted.executable, self
        try:
            return function(*args)
        finally:
            _admitted.executable = before


def _own_sharding(x: Any) -> Sharding | None:
    if isinstance(x, jax.Array) and not _seam.is_committed(x):
        return None
    return getattr(x, "sharding", None)


def _abstract(aval: Any, sharding: Sharding | None, x: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(
        aval.shape, aval.dtype, sharding=sharding or _own_sharding(x), weak_type=aval.weak_type
    )
