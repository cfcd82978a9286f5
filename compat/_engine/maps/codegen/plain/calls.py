"""What all the maps do around a call: cache, place the inputs, and run under `jit`."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.experimental import multihost_utils
from jax.extend.core import jaxpr_as_fun
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from .meshes import _WRITTEN_FOR, thread_resources, use_mesh


@jax.tree_util.register_pytree_node_class
class Fields:
    """In a prefix of axes or specs, stands for an instance of the class that has this name."""

    def __init__(self, name: str, *children: Any) -> None:
        self.name, self.children = name, children

    def tree_flatten(self) -> tuple:
        return self.children, self.name

    @classmethod
    def tree_unflatten(cls, name: str, children: Any) -> "Fields":
        return cls(name, *children)


def _per_leaf(prefix: Any, tree: Any) -> list:
    """For each leaf of `tree`, the entry of the pytree prefix that covers it."""
    if isinstance(prefix, Fields) and prefix.name == type(tree).__name__:
        children = jax.tree.leaves(tree, is_leaf=lambda node: node is not tree)
        return _per_leaf(list(prefix.children), children)
    if isinstance(prefix, Fields):
        raise ValueError(f"Expected a {prefix.name}, but got a {type(tree).__name__}.")
    if type(prefix) is list and type(tree) is tuple:
        prefix = tuple(prefix)
    entries, structure = jax.tree.flatten(prefix, lambda x: x is None or isinstance(x, Fields))
    found = []
    for entry, subtree in zip(entries, structure.flatten_up_to(tree)):
        count = len(jax.tree.leaves(subtree))
        found += _per_leaf(entry, subtree) if isinstance(entry, Fields) else [entry] * count
    return found


def _as_tuple(one_or_several: Any) -> tuple:
    if isinstance(one_or_several, (tuple, list, range)):
        return tuple(one_or_several)
    return () if one_or_several is None else (one_or_several,)


def _is_traced(tree: Any) -> bool:
    return any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(tree))


def _is_under_jit() -> bool:
    """While `jit`, `scan` or the like is tracing, even an operation on a constant is traced."""
    return isinstance(checkpoint_name(0, "probe"), jax.core.Tracer)


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        yield from _equations_within(equation)


def _equations_within(equation: Any) -> Iterator[Any]:
    for parameter in jax.tree.leaves(equation.params):
        if hasattr(parameter, "eqns"):
            yield from _equations(parameter)


def _traced(function: Callable, *args: Any) -> tuple:
    """Trace `function(*args)` once. Gives its jaxpr, and a function that evaluates that."""
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    run = lambda: jax.tree.structure(shapes).unflatten(jaxpr_as_fun(jaxpr)(*jax.tree.leaves(args)))
    return jaxpr, run


def _without_gradient(run: Callable, refusal: str) -> Any:
    def refuse(*_: Any) -> Any:
        raise NotImplementedError(refusal)

    guard = jax.custom_jvp(lambda results: results)
    guard.defjvp(refuse)
    return guard(run())


def _has_custom_vjp(jaxpr: Any) -> bool:
    return any(eqn.primitive.name.startswith("custom_vjp") for eqn in _equations(jaxpr))


def _constrain(x: Any, sharding: Any) -> Any:
    return x if sharding is None else lax.with_sharding_constraint(x, sharding)


def _passes_slices(leaves: list, mesh: Any) -> bool:
    """Before JAX 0.4.1, each process passed and received only its own slice of an array."""
    if not (mesh and mesh.is_multi_process and _WRITTEN_FOR < (0, 4, 1)):
        return False
    return all(_is_traced(x) or getattr(x, "is_fully_addressable", True) for x in leaves)


@functools.lru_cache(maxsize=4096)
def _is_placed(current: Any, wanted: Any, rank: int) -> bool:
    same_mesh = getattr(current, "mesh", None) == getattr(wanted, "mesh", None)
    return same_mesh and current.is_equivalent_to(wanted, rank)


def _without_twins(leaves: list) -> list:
    """An array can be donated only once, so one that is passed again is copied."""
    first = {id(x): at for at, x in reversed([*enumerate(leaves)])}
    is_twin = lambda at, x: first[id(x)] != at and isinstance(x, jax.Array)
    return [x.copy() if is_twin(at, x) else x for at, x in enumerate(leaves)]


class _Plan(NamedTuple):
    """How a map runs on arguments of one structure and shape."""

    # From the body and the dynamic arguments to the results.
    run: Callable
    mesh: Any
    # For each leaf of those arguments. None leaves it to the compiler.
    shardings: list
    # Whether the arguments and results are this process's slices.
    on_slices: bool = False

    def place(self, x: Any, sharding: Any) -> Any:
        """The old maps took an input from any device, and `jit` does not."""
        current = getattr(x, "sharding", None)
        if self.on_slices:
            spec, x = sharding.spec if sharding else P(), x if current else np.asarray(x)
            return multihost_utils.host_local_array_to_global_array(x, self.mesh, spec)
        if sharding is None and self.mesh and current:
            is_home = getattr(current, "mesh", None) == self.mesh
            sharding = None if is_home else NamedSharding(self.mesh, P())
        if sharding is None or (current and _is_placed(current, sharding, x.ndim)):
            return x
        return x if isinstance(x, jax.ShapeDtypeStruct) else jax.device_put(x, sharding)

    def own_slice(self, x: Any) -> Any:
        spec = getattr(x.sharding, "spec", P())
        return multihost_utils.global_array_to_host_local_array(x, self.mesh, spec)


class _Call(NamedTuple):
    """What a plan is made for."""

    # The arguments that are not static, with their positions or keywords.
    args: tuple
    slots: tuple
    # Whether it may be differentiated or batched, and whether it is part of a larger program.
    is_transformed: bool
    is_under_jit: bool


# Programs often map the same function anew at each step, which must not compile again.
_compiled: weakref.WeakKeyDictionary = weakref.WeakKeyDictionary()


def _mapped(
    fun: Callable,
    planner: Callable,
    options: tuple,
    static: tuple = (),
    donated: tuple = (),
    mesh: Mesh | None = None,
    traced_once: bool = False,
) -> Any:
    """`fun`, run as `planner(call, *options)` says. `mesh` serves where none is in scope."""
    entries, structure = jax.tree.flatten(options, lambda x: x is None)
    try:
        reference, caches = _compiled.setdefault(fun, (weakref.ref(fun), {}))
    except TypeError:  # it has no hash, or no weak reference
        reference, caches = (lambda: fun), {}
    # It may be an earlier equal of this one. The cache must not keep it alive, but the map must.
    kept: Any = reference()
    cache = caches.setdefault((planner, structure, tuple(entries), static, donated), {})

    def build(call: _Call, count: int, fixed: tuple, gives: tuple) -> tuple:
        def body(*dynamic: Any) -> Any:
            given = {**dict(zip(call_slots, dynamic)), **{slot: x for slot, _, x in fixed}}
            args = [given.pop(at) for at in range(count)]
            return reference()(*args, **given)  # type: ignore[misc]

        def run(*dynamic: Any) -> Any:
            leaves, tree = jax.tree.flatten(dynamic)
            return plan.run(body, tree.unflatten(map(_constrain, leaves, plan.shardings)))

        plan, call_slots = planner(call, *options), call.slots
        run.__name__ = getattr(kept, "__name__", "mapped")
        if call.is_under_jit and not traced_once:
            return plan, run
        return plan, jax.jit(run, donate_argnums=gives)

    def prepare(args: tuple, kwargs: dict) -> tuple:
        given = dict([*enumerate(args), *sorted(kwargs.items())])
        slot = lambda at: at + len(args) if isinstance(at, int) and at < 0 else at
        fixed = tuple(
            (at, type(given[at]), given.pop(at)) for at in {*map(slot, static)} & {*given}
        )
        leaves, tree = jax.tree.flatten(tuple(given.values()))
        is_under_jit = _is_under_jit()
        call = _Call(
            (*given.values(),), (*given,), is_under_jit or _is_traced(leaves), is_under_jit
        )
        gives = tuple(n for n, at in enumerate(given) if at in map(slot, donated))
        shapes = tuple([getattr(x, "shape", ()) for x in leaves])
        key = call[1:], tree, shapes, fixed, thread_resources.env, thread_resources.in_named_map
        if key not in cache or (is_under_jit and not traced_once):
            cache[key] = build(call, len(args), fixed, () if call.is_transformed else gives)
        plan, run = cache[key]
        if plan.on_slices and call.is_transformed:
            raise NotImplementedError(
                "This map takes each process's own slice, so it cannot be under a transform. "
                "Move the transform into its body."
            )
        if gives and not call.is_transformed:
            leaves = _without_twins(leaves)
        if not is_under_jit:
            pairs = zip(leaves, plan.shardings)
            leaves = [x if isinstance(x, jax.core.Tracer) else plan.place(x, s) for x, s in pairs]
        return plan, run, tree.unflatten(leaves)

    def scope() -> Any:
        is_wanted = mesh is not None and thread_resources.env.physical_mesh.empty
        return use_mesh(mesh) if is_wanted else contextlib.nullcontext()

    @functools.wraps(kept, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        with scope():
            plan, run, dynamic = prepare(args, kwargs)
            try:
                results = run(*dynamic)
            except NameError:
                # `jit` puts off tracing a derivative rule until `vmap` has unbound its axis name.
                results = getattr(run, "__wrapped__", run)(*dynamic)
        return jax.tree.map(plan.own_slice, results) if plan.on_slices else results

    def lower(*args: Any, **kwargs: Any) -> Any:
        with scope():
            _, run, dynamic = prepare(args, kwargs)
            return run.lower(*dynamic)

    mapped.lower = lower  # type: ignore[attr-defined]
    return mapped
