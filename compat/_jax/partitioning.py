"""What `custom_partitioning`'s callbacks need of a JAX whose compiler no longer calls them."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import Mesh

from .arrays import DerivedSharding, _like_input, devices_in_order
from .meshes import entered_mesh
from .tracing import native_constraint

#: From the program's mesh, a sharding or None for each value.
Choice = Callable[[Mesh], Sequence[Any]]

_late_constraint_p = Primitive("late_sharding_constraint")
_late_constraint_p.multiple_results = True
_late_constraint_p.def_impl(lambda *values, choose: values)
_late_constraint_p.def_abstract_eval(lambda *types, choose: types)


def constrain_late(values: Sequence[Any], choose: Choice) -> Sequence[Any]:
    """Constrain the values once the mesh is known, which under plain `jit` is after tracing."""
    return _late_constraint_p.bind(*values, choose=choose)


def _lower(context: Any, *values: Any, choose: Choice) -> Any:
    mesh = _mesh_of_program(context.module_context.axis_context)
    if mesh is None:
        return values

    def constrain(*xs: Any) -> list[Any]:
        return [x if to is None else native_constraint(x, to) for x, to in zip(xs, choose(mesh))]

    return mlir.lower_fun(constrain, multiple_results=True)(context, *values)


mlir.register_lowering(_late_constraint_p, _lower)


def _mesh_of_program(axis_context: Any) -> Mesh | None:
    """None inside a `shard_map`, on one device, and where no sharding has a mesh."""
    devices = getattr(axis_context, "device_assignment", None)
    if not isinstance(axis_context, mlir.ShardingContext) or not devices or len(devices) == 1:
        return None
    if (abstract := axis_context.abstract_mesh) is None:
        return entered_mesh()
    return Mesh(np.reshape(tuple(devices), abstract.axis_sizes), abstract.axis_names)


def is_refusal_of_callbacks(error: NotImplementedError) -> bool:
    return str(error).startswith("Shardy is used")


def as_derived(sharding: Any, make: Callable[[Sequence[jax.Device]], DerivedSharding]) -> Any:
    """A sharding in the compiler's own form, as one of our class. Others stay as they are."""
    if not hasattr(sharding, "_hlo_sharding"):
        return sharding
    return _like_input(sharding, make(devices_in_order(sharding)))
