"""`custom_partitioning`, as it was told its shardings by callbacks."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from ..._engine.arrays import PositionalSharding
from ..._jax.partitioning import as_derived, constrain_late, is_refusal_of_callbacks
from ..patcher import UNCHANGED, Patcher, replacing
from .sharding_rules import Inference

_CALLBACKS = ("partition", "infer_sharding_from_operands", "propagate_user_sharding")


@replacing
def callbacks_without_a_rule(
    patcher: Patcher, today: Callable, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """It serves every caller, as `jit` may be the one, and today's JAX would only refuse."""
    try:
        return today(function, *args, **kwargs)
    except NotImplementedError as error:
        if not is_refusal_of_callbacks(error):
            raise
    patcher.record()
    return _PartitionedCall(function, args, kwargs).run(today)


class _PartitionedCall:
    """One call. Its `partition` runs as ever, and a rule takes the place of the other callbacks."""

    def __init__(self, function: Any, args: tuple, kwargs: dict) -> None:
        bound = inspect.signature(function.fun).bind(*args, **kwargs)
        bound.apply_defaults()
        self.function, self.args = copy.copy(function), bound.args
        self.static = [self.args[place] for place in function.static_argnums]
        traced = [x for place, x in enumerate(self.args) if place not in function.static_argnums]
        self.operands = jax.tree.map(_type_of, tuple(traced))
        self.results: Any = None
        self._inferences: dict[Mesh, Inference] = {}

    def run(self, today: Callable) -> Any:
        twin = custom_partitioning(self.function.fun, self.function.static_argnums)
        # JAX passes the static arguments first.
        count = len(self.static)
        twin.def_partition(
            partition=lambda *args: self._partition(*args[count:]),
            sharding_rule=lambda *args: self._inference(args[count]).rule(),
            decode_shardings=self.function.decode_shardings,
        )
        results = today(twin, *self.args)
        self.results = jax.tree.map(_type_of, results)
        leaves, tree = jax.tree.flatten(results)
        return tree.unflatten(constrain_late(leaves, lambda m: self._inference(m).constraints()))

    def _inference(self, mesh: Mesh) -> Inference:
        if mesh not in self._inferences:
            self._inferences[mesh] = Inference(
                functools.partial(self._infer, mesh),
                tuple(x.shape for x in jax.tree.leaves(self.operands)),
                tuple(x.shape for x in jax.tree.leaves(self.results)),
                mesh if self.function.decode_shardings and not mesh.empty else None,
            )
        return self._inferences[mesh]

    def _infer(self, mesh: Mesh, shardings: Sequence[Any]) -> list[Sharding]:
        operands = _with_shardings(self.operands, shardings)
        infer = self.function.infer_sharding_from_operands
        return self._flat(infer(*self.static, mesh, operands, self.results))

    def _flat(self, shardings: Any) -> list[Sharding]:
        flat = jax.tree.structure(self.results).flatten_up_to(shardings)
        if not all(isinstance(each, Sharding) for each in flat):
            raise ValueError(
                f"The callbacks of custom_partitioning must give a Sharding for each result, but "
                f"one gave {shardings}."
            )
        return flat

    def _partition(self, mesh: Mesh, operands: Any, results: Any) -> Any:
        """Give the callback the shardings that the old compiler would have settled on."""
        given, chosen = _shardings(operands), _shardings(results)
        wanted = chosen
        if propagate := self.function.propagate_user_sharding:
            wanted = self._flat(propagate(*self.static, mesh, _with_shardings(results, chosen)))
        if self.function.infer_sharding_from_operands:
            inference, inferred = self._inference(mesh), self._infer(mesh, given)
            self._require_honoured(inference, given, inferred, chosen)
            # What uses the results could only split them further.
            old, new = inference.result_splits(inferred), inference.result_splits(wanted)
            if old == new or not all(new[each] >= old[each] for each in old):
                wanted = inferred
        operands, results = _with_shardings(operands, given), _with_shardings(results, wanted)
        return self.function.partition(*self.static, mesh, operands, results)

    def _require_honoured(
        self, inference: Inference, given: Any, inferred: Any, chosen: Any
    ) -> None:
        foreseen, actual = inference.foreseen(given), inference.result_splits(chosen)
        for dimension, split in inference.result_splits(inferred).items():
            if not split <= foreseen[dimension] | actual[dimension]:
                raise NotImplementedError(
                    "jax-compat cannot turn the infer_sharding_from_operands of "
                    f"{getattr(self.function.fun, '__name__', self.function.fun)} into a sharding "
                    f"rule. For operands sharded as {_brief(given)} it asks for "
                    f"{_brief(inferred)}, which does not follow from its answers for one split "
                    "dimension at a time. Pass sharding_rule= to def_partition, or apply "
                    "with_sharding_constraint to the result."
                )


def _type_of(x: Any) -> jax.ShapeDtypeStruct:
    traced = jax.typeof(x)
    return jax.ShapeDtypeStruct(traced.shape, traced.dtype)


def _shardings(types: Any) -> list[Any]:
    return [as_derived(x.sharding, PositionalSharding) for x in jax.tree.leaves(types)]


def _with_shardings(types: Any, shardings: Sequence[Any]) -> Any:
    leaves, tree = jax.tree.flatten(types)
    return tree.unflatten(map(_with_sharding, leaves, shardings))


def _with_sharding(x: Any, sharding: Any) -> jax.ShapeDtypeStruct:
    if isinstance(sharding, NamedSharding):  # callbacks could count on an entry for each dimension
        missing = [None] * (len(x.shape) - len(sharding.spec))
        sharding = NamedSharding(sharding.mesh, PartitionSpec(*sharding.spec, *missing))
    return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding)


def _brief(shardings: Sequence[Any]) -> list[Any]:
    return [getattr(each, "spec", each) for each in shardings]


def flat_operands(patcher: Patcher) -> None:
    def flattening(partition: Callable) -> Callable:
        @functools.wraps(partition)
        def flat_partition(*args: Any) -> Any:
            *mesh, lower, results, operands = partition(*args)
            return *mesh, lambda *trees: lower(*jax.tree.leaves(trees)), results, operands

        return flat_partition

    def def_partition(today: Callable, function: Any, *args: Any, **kwargs: Any) -> Any:
        result = today(function, *args, **kwargs)
        function.partition = flattening(function.partition)
        return result

    patcher.wrap(def_partition, (custom_partitioning, "def_partition"))


def callbacks_without_a_mesh(patcher: Patcher) -> None:
    def def_partition(today: Callable, function: Any, *args: Any, **kwargs: Any) -> Any:
        callbacks = {**dict(zip(_CALLBACKS, args)), **kwargs}
        partition, count = callbacks.get("partition"), len(function.static_argnums)
        if partition is None or _takes(partition, count + 3):
            return UNCHANGED
        is_apart = _takes(partition, count + 4)
        for name in _CALLBACKS:
            if callbacks.get(name):
                callbacks[name] = _taking_a_mesh(callbacks[name], name, count, is_apart)
        callbacks.update(zip(["decode_shardings"], args[len(_CALLBACKS) :]))
        today(function, **callbacks)
        return partition

    patcher.wrap(def_partition, (custom_partitioning, "def_partition"))


def _takes(function: Callable, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    return True


def _taking_a_mesh(callback: Callable, name: str, static_count: int, is_apart: bool) -> Callable:
    """With `is_apart`, it takes shapes and shardings separately, as before JAX 0.4.11."""

    def adapted(*args: Any) -> Any:
        static, (mesh, *types) = args[:static_count], args[static_count:]
        if is_apart:
            types = _apart(name, *types)
        answer = callback(*static, *types)
        return (mesh, *answer[:2], _like(args[-2], answer[2])) if name == "partition" else answer

    return adapted


def _apart(name: str, first: Any, result: Any = None) -> list[Any]:
    if name == "propagate_user_sharding":
        return [first.sharding, first]
    operands = jax.tree.leaves(first)
    types = [operands, [x.sharding for x in operands], result]
    return [*types, result.sharding] if name == "partition" else types


def _like(operands: Any, shardings: Any) -> Any:
    """The first releases took a flat list."""
    return jax.tree.structure(operands).unflatten(jax.tree.leaves(shardings))
