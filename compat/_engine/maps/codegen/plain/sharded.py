"""pjit and with_sharding_constraint."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from .calls import _as_tuple, _Call, _constrain, _mapped, _passes_slices, _per_leaf, _Plan
from .meshes import _current_mesh, thread_resources

# In place of a spec: leaves the sharding to the argument, or to the compiler.
AUTO = "AUTO"


def pjit(
    fun: Callable,
    in_shardings: Any = AUTO,
    out_shardings: Any = AUTO,
    static_argnums: Any = (),
    donate_argnums: Any = (),
    *,
    in_axis_resources: Any = AUTO,
    out_axis_resources: Any = AUTO,
    static_argnames: Any = (),
    donate_argnames: Any = (),
    keep_unused: bool = False,
    inline: bool = False,
    mesh: Mesh | None = None,
) -> Any:
    """`jax.jit`, with PartitionSpecs of the mesh in scope at each call. None means replicated."""
    inputs = in_axis_resources if in_shardings is AUTO else in_shardings
    outputs = out_axis_resources if out_shardings is AUTO else out_shardings
    if str in map(type, _as_tuple(donate_argnums)):  # the fifth parameter since JAX 0.4.2
        static_argnames, donate_argnums = donate_argnums, ()
    static = _by_position_and_name(fun, static_argnums, static_argnames)
    donated = _by_position_and_name(fun, donate_argnums, donate_argnames)
    return _mapped(fun, _plan_pjit, (inputs, outputs), static, donated, mesh, traced_once=True)


def _by_position_and_name(fun: Callable, numbers: Any, names: Any) -> tuple:
    slots = (*_as_tuple(numbers), *_as_tuple(names))
    with contextlib.suppress(ValueError):  # it has no signature
        for at, each in enumerate(inspect.signature(fun).parameters.values()):
            if each.kind is each.POSITIONAL_OR_KEYWORD and {at, each.name} & {*slots}:
                slots += at, each.name
    return slots


def _shardings(specs: Any, tree: Any) -> list:
    def sharding(spec: Any) -> Any:
        if spec is AUTO or thread_resources.in_named_map:  # whose body runs on one device anyway
            return None
        if spec is not None and not isinstance(spec, P):
            return spec
        if not mesh and any(spec or ()):
            raise ValueError(f"{spec} needs a mesh. Call it within `use_mesh(mesh)`.")
        return mesh and NamedSharding(mesh, P() if spec is None else spec)

    mesh = _current_mesh()
    return [*map(sharding, _per_leaf(specs, tree))]


def with_sharding_constraint(x: Any, shardings: Any = AUTO, *, axis_resources: Any = AUTO) -> Any:
    """`lax.with_sharding_constraint`, with PartitionSpecs of the mesh in scope."""
    leaves, tree = jax.tree.flatten(x)
    specs = axis_resources if shardings is AUTO else shardings
    return tree.unflatten(map(_constrain, leaves, _shardings(specs, x)))


def _plan_pjit(call: _Call, inputs: Any, outputs: Any) -> _Plan:
    given = [s for s in jax.tree.leaves((inputs, outputs)) if isinstance(s, jax.sharding.Sharding)]
    mesh = getattr(given[0], "mesh", None) if given else _current_mesh()
    mesh = None if thread_resources.in_named_map else mesh

    def run(fun: Callable, args: tuple) -> Any:
        with _for_bare_specs(_current_mesh() if mesh else None):
            results = fun(*args)
        return with_sharding_constraint(results, outputs)

    on_slices = _passes_slices(jax.tree.leaves(call.args), mesh) and not call.is_under_jit
    return _Plan(run, mesh, _shardings(inputs, call.args), on_slices)


def _for_bare_specs(mesh: Any) -> Any:
    """Lets libraries give JAX's own `with_sharding_constraint` a PartitionSpec."""
    if mesh and jax.__version_info__ >= (0, 8):
        return jax.sharding.use_abstract_mesh(mesh.abstract_mesh)
    return mesh or contextlib.nullcontext()
