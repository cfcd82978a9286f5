"""JAX's own two ways to choose a mesh."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from jax.sharding import Mesh

from .options import locally
from .private import find, lookup
from .release import JAX

_HOME = "config" if find("config:device_context") else "mesh"
abstract_mesh_option = lookup(f"{_HOME}:abstract_mesh_context_manager", "the maps")
_concrete_mesh_option = lookup(f"{_HOME}:device_context", "the maps")
abstract_mesh = lookup("mesh:get_abstract_mesh", "the maps")
_no_concrete_mesh = find("mesh:empty_concrete_mesh")

# These go when `with mesh:` does.
_resources = find("mesh:thread_resources")
_entered_meshes = find("config:mesh_context_manager")

if JAX >= (0, 5):
    _no_abstract_mesh = lookup("mesh:empty_abstract_mesh", "the maps")
    _auto_axes = lookup("pjit:auto_axes", "maps under a mesh with explicit axes")


def instance_of_mesh_subclass(subclass: type, mesh: Mesh, **fields: Any) -> Any:
    """A copy of `mesh` with more fields. JAX interns and freezes the meshes that it makes."""
    copy: Any = object.__new__(subclass)
    vars(copy).update(vars(mesh), **fields)
    return copy


def entered_mesh() -> Mesh | None:
    """The mesh of the innermost `with mesh:`."""
    if _resources is None:
        return None
    mesh = _resources.env.physical_mesh
    return None if mesh.empty else mesh


def replace_entered_mesh(mesh: Mesh) -> None:
    """Act as if inside `with mesh:`, so that JAX's own functions and caches see our mesh."""
    if _resources is None or _entered_meshes is None:
        return
    _resources.env = _resources.stack[-1] = _resources.env._replace(physical_mesh=mesh)
    meshes = (env.physical_mesh for env in _resources.stack)
    _entered_meshes.set_local(tuple(mesh for mesh in meshes if not mesh.empty))


def ambient_mesh() -> Mesh | None:
    """The mesh of `jax.set_mesh`."""
    mesh = _concrete_mesh_option.value
    return mesh if isinstance(mesh, Mesh) and not mesh.empty else None


@contextlib.contextmanager
def no_ambient_mesh() -> Iterator[None]:
    """Hide `jax.set_mesh` and any enclosing shard_map from the types of traced values."""
    with contextlib.ExitStack() as hidden:
        if JAX >= (0, 5):
            hidden.enter_context(locally(abstract_mesh_option, _no_abstract_mesh))
        if ambient_mesh() is not None:
            hidden.enter_context(locally(_concrete_mesh_option, _no_concrete_mesh))
        yield


def has_explicit_axes(mesh: Any) -> bool:
    return JAX >= (0, 5) and any(kind.name == "Explicit" for kind in mesh.axis_types)


def call_with_auto_axes(function: Callable[..., Any], args: Any, mesh: Mesh, out_specs: Any) -> Any:
    """Call old code, which knows nothing of sharded types, from a trace on an explicit mesh."""
    keyword = "out_sharding" if JAX >= (0, 6) else "out_shardings"
    with locally(abstract_mesh_option, mesh.abstract_mesh):
        return _auto_axes(function, **{keyword: out_specs})(*args)
