"""A Mesh that stays a context manager, whatever becomes of JAX's."""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from ... import _jax
from ..._errors import SizeError, listed
from .environment import ResourceEnv, thread_resources

_JaxMesh = jax.sharding.Mesh


class _AnyMesh(type):
    """Old code has one Mesh class, so JAX's meshes count as instances of ours."""

    def __instancecheck__(cls, instance: object) -> bool:
        if cls is Mesh:
            return isinstance(instance, _JaxMesh)
        return super().__instancecheck__(instance)


class Mesh(_JaxMesh, metaclass=_AnyMesh):
    """A grid of devices with named axes. Works wherever `jax.sharding.Mesh` does."""

    native: jax.sharding.Mesh

    def __new__(cls, devices: Any, axis_names: Any, *args: Any, **kwargs: Any) -> "Mesh":
        names = (axis_names,) if isinstance(axis_names, str) else tuple(axis_names)
        if np.ndim(devices) != len(names):
            raise SizeError(
                f"A mesh needs one name per dimension, but the devices have shape "
                f"{np.shape(devices)} and the names are {names}. Reshape the devices."
            )
        if len(set(names)) < len(names):
            raise ValueError(f"The axes of a mesh need distinct names, but got {names}.")
        native = _JaxMesh(np.array(devices), names, *args, **kwargs)
        return _jax.instance_of_mesh_subclass(cls, native, native=native)

    def __eq__(self, other: object) -> bool:
        return self.native == getattr(other, "native", other)

    def __hash__(self) -> int:
        return hash(self.native)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.devices, self.axis_names)

    def __enter__(self) -> "Mesh":
        thread_resources.push(thread_resources.env.with_mesh(self))
        return self

    def __exit__(self, *exception: object) -> None:
        thread_resources.pop()


@contextlib.contextmanager
def mesh(devices: Any, axis_names: Sequence[Hashable]) -> Iterator[None]:
    """Put a mesh in scope, as a context manager or a decorator."""
    with Mesh(devices, axis_names):
        yield


def native_mesh(mesh: Any) -> jax.sharding.Mesh | None:
    """The plain JAX mesh to compile for, with the automatic axes that old code expects."""
    if mesh.empty:
        return None
    if _jax.has_explicit_axes(mesh):
        return _JaxMesh(mesh.devices, mesh.axis_names)
    return getattr(mesh, "native", mesh)


def describe_scope(env: ResourceEnv) -> str:
    """The end of a message about a resource that is missing."""
    if env.physical_mesh.empty:
        return (
            "no mesh is in scope. Make the call inside `with Mesh(devices, names):`. "
            "A mesh belongs to the thread that entered it, so each thread must enter its own."
        )
    return f"the resources in scope are {listed(env.shape)}. Use one of those, or another mesh."
