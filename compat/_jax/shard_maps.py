"""JAX's own `shard_map`, and the types by which it tracks the axes that a value varies over."""

import contextlib
import importlib
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.sharding import PartitionSpec

from .meshes import abstract_mesh
from .private import lookup
from .release import JAX
from .tracing import ShapedArray

#: Before, shard_map found that out after the body's own gradients had been taken.
TYPES_SAY_WHAT_VARIES = JAX >= (0, 6)
#: Before, they broke some of JAX's own lowerings, such as `random.gamma`'s, and `vmap` of `psum`.
_TYPES_ARE_RELIABLE = JAX >= (0, 9, 2)

if JAX < (0, 7):
    _experimental = importlib.import_module("jax.experimental.shard_map")
    # Read now, as `install` may put ours in its place.
    _experimental_shard_map = _experimental.shard_map
if _TYPES_ARE_RELIABLE:
    _checking = lookup("config:_check_vma", "custom rules in shard_map")


def shard_map(
    function: Callable[..., Any],
    mesh: Any,
    in_specs: Any,
    out_specs: Any,
    check: bool = False,
    auto: frozenset[Hashable] = frozenset(),
) -> Any:
    """By default without its checking, which would change the old gradient rules."""
    if not hasattr(jax, "shard_map"):
        auto |= manual_axes()
        return _experimental_shard_map(function, mesh, in_specs, out_specs, check, auto)
    if (outer := manual_axes()) and abstract_mesh().shape_tuple == mesh.shape_tuple:
        mesh = abstract_mesh()  # the same mesh, as a nested map has to name it
    manual = frozenset(mesh.axis_names) - auto - outer if auto or outer else frozenset()
    specs = {"mesh": mesh, "in_specs": in_specs, "out_specs": out_specs}
    return jax.shard_map(function, **specs, axis_names=manual, check_vma=check)


def as_shard_map_takes(x: Any, mesh: Any, spec: Any) -> Any:
    """On a mesh with explicit axes, newer releases refuse an argument that is sharded otherwise."""
    if JAX < (0, 8) or len(spec) > jax.numpy.ndim(x):  # which shard_map itself will refuse
        return x
    return jax.sharding.reshard(x, jax.sharding.NamedSharding(mesh, spec))


def manual_axes() -> frozenset[Hashable]:
    """The mesh axes of the shard_maps around the present code, in the releases that tell."""
    return frozenset(abstract_mesh().manual_axes) if TYPES_SAY_WHAT_VARIES else frozenset()


def untyped() -> contextlib.AbstractContextManager[Any]:
    """Inside a shard_map that checks, trace as in one that does not."""
    return _checking(False) if _TYPES_ARE_RELIABLE else contextlib.nullcontext()


def vary(x: Any, axes: Sequence[Hashable]) -> Any:
    """`x` with these axes in its type too. The gradient is summed over those that it lacked."""
    aval = jax.typeof(x)
    if not isinstance(aval, ShapedArray):  # a token or a reference
        return x
    present = aval.mat.varying if hasattr(aval, "mat") else aval.vma
    missing = tuple(axis for axis in axes if axis not in present)
    return jax.lax.pcast(x, missing, to="varying") if missing else x


def shardings_in_this_mesh(params: Mapping[str, Any]) -> dict[str, Any]:
    """New values for the parameters that name the mesh of a closed-over array, and not ours."""
    return {
        name: None
        for name in params.keys() & {"sharding", "out_sharding"}
        if getattr(params[name], "mesh", abstract_mesh()) != abstract_mesh()
    }


def with_varying_axes(aval: Any, axes: Collection[Hashable]) -> Any:
    if not isinstance(aval, ShapedArray):
        return aval
    if aval.sharding.mesh != abstract_mesh():  # as for a constant, or a closed-over array
        aval = aval.update(sharding=jax.sharding.NamedSharding(abstract_mesh(), PartitionSpec()))
    if hasattr(aval, "mat"):
        return aval.update(manual_axis_type=aval.mat.update(varying=frozenset(axes)))
    return aval.update(vma=frozenset(axes))


def check_follows(primitive: Primitive) -> bool:
    """Whether shard_map's own check can be relied on for one of JAX's primitives."""
    if TYPES_SAY_WHAT_VARIES:
        return _TYPES_ARE_RELIABLE
    # Its rules for these two fail on much that has been traced already.
    is_unreliable = primitive.name in ("cond", "custom_vjp_call_jaxpr")
    return primitive in _experimental._check_rules and not is_unreliable
