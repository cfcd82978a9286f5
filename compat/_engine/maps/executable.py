"""Compiles a program once, and runs it on arguments wherever they are."""

import operator
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from ... import _jax
from ..._settings import settings
from ..lowering.debug_nans import holds_invalid_value, invalid_value_error
from ..lowering.jaxprs import struct
from . import donation, flat_trees, host_transforms, hosts, placement
from .call import Call
from .fast_path import FastPath, Repeatable, make_fast_path
from .program import Program


class Loaded(NamedTuple):
    """A compiled program whose lifted constants are on their devices."""

    stage: Any
    #: Takes the user's dynamic arguments.
    function: Callable[..., Any]


class Executable:
    def __init__(
        self, program: Program, mesh_identity: object = None, replaces: "Executable | None" = None
    ) -> None:
        """See `Definition.mesh_identity`, which makes it replace an earlier trace's."""
        self.program, self.plan, self.mesh_identity = program, program.plan, mesh_identity
        self.undeclared = [i for i, s in enumerate(self.plan.arguments.shardings) if s is None]
        trees = self.plan.arguments.tree, self.plan.results.tree
        self._argument_tree, self._result_tree = map(flat_trees.for_jit, trees)
        self._is_flattened = (self._argument_tree, self._result_tree) != trees
        self._loaded: dict[Any, Loaded] = {}
        self._traced_for: list[Any] | None = None
        self._traced_under: _jax.TraceContext | None = None
        self._last_compiled: Any = replaces._last_compiled if replaces else None

    def run(self, call: Call, loaded: Loaded | None = None) -> tuple[Any, FastPath | None]:
        """The result, and a fast path for calls like this one if it needed nothing else done.

        `loaded` is a program that the user has compiled.
        """
        placed = self._place(call, loaded)
        donation.separate_twins(placed, self.plan.donated)
        loaded = loaded or self._loaded_for(placed)
        fast_path = None
        if call.is_plain and not settings.output_gda and all(map(operator.is_, placed, call.given)):
            repeatable = self._repeatable(loaded, placed)
            fast_path = make_fast_path(call, self.plan, repeatable, self.mesh_identity)
        if _jax.debug_nans.value or _jax.debug_infs.value:
            result = self._run_checking_values(loaded, placed, call.leaves)
        else:
            result = loaded.function(*call.tree.unflatten(placed))
        donation.record(compress(call.leaves, self.plan.donated), self.plan.title)
        return hosts.deliver(result, call), fast_path

    def on_devices(self, call: Call) -> list[Any]:
        """The leaves for `timer`, with none left on the host."""
        pairs = zip(self._place(call, None), self.plan.arguments.shardings)
        return [x if isinstance(x, jax.Array) else jax.device_put(x, to) for x, to in pairs]

    def timer(self, placed: Sequence[Any]) -> Callable[[], float]:
        """Compiles, and gives a function that times one run. That is given copies to donate."""
        function = self._loaded_for(placed).function

        def seconds() -> float:
            leaves = [x.copy() if gives else x for x, gives in zip(placed, self.plan.donated)]
            args = jax.block_until_ready(self.plan.arguments.tree.unflatten(leaves))
            with jax.debug_nans(False), jax.debug_infs(False):
                started = time.perf_counter()
                jax.block_until_ready(function(*args))
                return time.perf_counter() - started

        return seconds

    def run_traced(self, call: Call, explicit_mesh: Mesh | None) -> Any:
        """Run under a transform, where nothing is donated and shardings are only constraints."""
        operands, results = (self.program.constants.lifted, call.leaves), self.plan.results
        if call.host_local:
            return host_transforms.run_traced(self._traceable, self.plan, *operands)
        if explicit_mesh is not None:
            specs = [getattr(s, "spec", PartitionSpec()) for s in results.shardings]
            out_specs = results.tree.unflatten(specs)
            return _jax.call_with_auto_axes(self._traceable, operands, explicit_mesh, out_specs)
        try:
            return self._traceable(*operands)
        except _jax.INVALID_VALUE_ERRORS:
            raise self._invalid_value_error(call.leaves) from None
        except ValueError as error:
            # An eager grad or vmap hides where its arrays are, until `jit` objects.
            if self._home is None or not _jax.is_placement_error(error):
                raise
        return self._traceable(*jax.device_put(operands, self._home))

    def lower(self, leaves: Sequence[Any]) -> Any:
        """`leaves` matter only where no sharding is declared."""
        plan, arguments = self.plan, self.plan.arguments
        avals = list(arguments.avals)
        for leaf in plan.padded:
            avals[leaf] = struct(avals[leaf], plan.placed_shape(leaf))
        args = self._argument_tree.unflatten(map(_abstract, avals, arguments.shardings, leaves))
        if not plan.lifted:
            return self._jitted.lower(*args)
        lifted = [_abstract(a, plan.lifted_sharding, x) for a, x in zip(plan.lifted, self._lifted)]
        return self._jitted.lower(lifted, *args)

    def load(self, stage: Any) -> Loaded:
        """Send the lifted constants to their devices, once, sharded as the compiler wants them."""
        function = stage
        if self._lifted:
            (wanted, *_), _ = stage.input_shardings
            function = partial(stage, list(map(placement.snapshot, self._lifted, wanted)))
        if self._is_flattened:
            function = flat_trees.with_trees(function, self._argument_tree, self.plan.results.tree)
        return Loaded(stage, function)

    def argument_shardings(self, stage: Any) -> tuple[Any, ...]:
        """Where a compiled program takes the user's arguments."""
        shardings, _ = stage.input_shardings
        shardings = shardings[1:] if self.plan.lifted else shardings
        tree = self.plan.arguments.tree
        return shardings if self._argument_tree is tree else tree.unflatten(shardings)

    def _place(self, call: Call, loaded: Loaded | None) -> list[Any]:
        arguments, donated = self.plan.arguments, self.plan.donated
        placed = list(call.leaves)
        for leaf, (x, sharding) in enumerate(zip(call.leaves, arguments.shardings)):
            if call.host_local and call.host_local[leaf]:
                shape = arguments.avals[leaf].shape
                placed[leaf] = hosts.to_global(x, shape, sharding or self._home, donated[leaf])
            elif leaf in self.plan.padded:
                placed[leaf] = placement.with_padding(x, *self.plan.padded[leaf], sharding)
            elif sharding is not None:
                placed[leaf] = placement.place(x, sharding, donated[leaf])
        strays = [placed[leaf] for leaf in self.undeclared]
        strays = placement.gather_strays(strays, self._home, any(donated))
        chosen = self._chosen_shardings(loaded.stage) if loaded and strays else {}
        for leaf, x in zip(self.undeclared, strays):
            placed[leaf] = placement.place(x, chosen[leaf], True) if chosen.get(leaf) else x
        return placed

    def _repeatable(self, loaded: Loaded, leaves: Sequence[Any]) -> Repeatable:
        """`jit` can do the checking if all leaves are arrays in declared places, and stay."""
        plan = self.plan
        checks_itself = (
            not (plan.lifted or self.undeclared or any(plan.donated) or self._is_flattened)
            and self.mesh_identity is None
            and _jax.JIT_REFUSES_CLEANLY
            and [getattr(x, "aval", None) for x in leaves] == self._traced_for
            and all(x.sharding == s for x, s in zip(leaves, plan.arguments.shardings))
        )
        function = self._jitted if checks_itself else loaded.function
        return Repeatable(function, _jax.leaves_test(leaves), checks_itself)

    def _require_same_signature(self, tree: Any, tracers: Sequence[Any]) -> None:
        """The body was traced for one signature and one state of JAX's options, and no other."""
        types, options = [x.aval for x in tracers], _jax.trace_context()
        if self._traced_for is None or self.undeclared:
            self._traced_for, self._traced_under = types, options
        if (tree, types, options) != (self._argument_tree, self._traced_for, self._traced_under):
            raise TypeError(f"{self.plan.title} was compiled for other arguments.")

    def _chosen_shardings(self, stage: Any) -> dict[int, Any]:
        """By leaf. Some releases leave unused ones out, and then none can be told from another."""
        chosen = jax.tree.leaves(self.argument_shardings(stage), is_leaf=lambda node: node is None)
        return dict(enumerate(chosen)) if len(chosen) == len(self.plan.donated) else {}

    def _loaded_for(self, leaves: Sequence[Any]) -> Loaded:
        """One program serves host and device inputs, where `jit` would compile for each."""
        key = tuple(_own_sharding(leaves[leaf]) for leaf in self.undeclared)
        if key not in self._loaded:
            self._loaded[key] = self.load(self._compile(self.lower(leaves)))
        return self._loaded[key]

    def _compile(self, lowered: Any) -> Any:
        """A body that is traced again only for a new mesh object mostly gives the same program."""
        text = "" if self.mesh_identity is None else lowered.as_text()
        if not text or "callback" in text:  # the text does not say which function is called
            return lowered.compile()
        program = text, self.plan.results.tree
        if self._last_compiled is None or self._last_compiled[0] != program:
            self._last_compiled = program, lowered.compile()
        return self._last_compiled[1]

    def _run_checking_values(
        self, loaded: Loaded, placed: Sequence[Any], given: Sequence[Any]
    ) -> Any:
        """`jax_debug_nans`: JAX's own check could not tell which line of the body is at fault."""
        with jax.debug_nans(False), jax.debug_infs(False):
            kept = [x.copy() if gives else x for x, gives in zip(placed, self._given_away(placed))]
            result = loaded.function(*self.plan.arguments.tree.unflatten(placed))
        if holds_invalid_value(jax.tree.leaves(result)):
            kept = [given[i] if i in self.plan.padded else x for i, x in enumerate(kept)]
            raise self._invalid_value_error(kept)
        return result

    def _given_away(self, placed: Sequence[Any]) -> list[bool]:
        return [gives and isinstance(x, jax.Array) for x, gives in zip(placed, self.plan.donated)]

    def _invalid_value_error(self, leaves: Sequence[Any]) -> FloatingPointError:
        consts = self.program.constants.merge(self.program.constants.lifted)
        return invalid_value_error(self.plan.title, self.program.as_named_map(), consts, leaves)

    @cached_property
    def _home(self) -> Sharding | None:
        """Replicated over the devices that the program runs on, if those are known."""
        plan = self.plan
        if plan.mesh is not None:
            return NamedSharding(plan.mesh, PartitionSpec())
        declared = next(filter(None, [*plan.arguments.shardings, *plan.results.shardings]), None)
        return declared and placement.replicated_like(declared)

    @cached_property
    def _lifted(self) -> list[Any]:
        lifted = self.program.constants.lifted
        return lifted if self.plan.lifted_sharding else placement.gather_strays(lifted, self._home)

    @cached_property
    def _jitted(self) -> Any:
        """Takes the user's dynamic arguments, after a list of lifted constants if there are any."""
        program, plan = self.program, self.plan

        def with_lifted(lifted: Sequence[Any], *args: Any) -> Any:
            leaves, tree = jax.tree.flatten(args)
            self._require_same_signature(tree, leaves)
            return self._result_tree.unflatten(program.run(lifted, leaves))

        run: Any = with_lifted if plan.lifted else lambda *args: with_lifted((), *args)
        run.__name__ = plan.function_name
        declared = self._argument_tree.unflatten(plan.arguments.shardings)
        donated = self._argument_tree.unflatten(plan.donated)
        if plan.lifted:
            declared, donated = (plan.lifted_sharding, *declared), (False, *donated)
        shardings: dict[str, Any] = {}
        if jax.tree.leaves(declared):
            shardings["in_shardings"] = declared
        if any(plan.results.shardings):
            shardings["out_shardings"] = self._result_tree.unflatten(plan.results.shardings)
        return jax.jit(
            run,
            donate_argnums=[i for i, gives in enumerate(donated) if any(jax.tree.leaves(gives))],
            keep_unused=plan.keep_unused or bool(plan.lifted),
            **shardings,
        )

    @cached_property
    def _traceable(self) -> Any:
        program = self.program

        def run(lifted: Sequence[Any], leaves: Sequence[Any]) -> Any:
            return program.plan.results.tree.unflatten(program.run_transformed(lifted, leaves))

        run.__name__ = self.plan.function_name
        if self.plan.names:
            run.__name__ = name = _jax.MapName(run.__name__)
            name.map_title = self.plan.title
        return jax.jit(run)


def _own_sharding(x: Any) -> Sharding | None:
    if isinstance(x, jax.Array) and not _jax.is_committed(x):
        return None
    return getattr(x, "sharding", None)


def _abstract(aval: Any, sharding: Sharding | None, x: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(
        aval.shape, aval.dtype, sharding=sharding or _own_sharding(x), weak_type=aval.weak_type
    )
