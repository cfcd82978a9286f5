"""The mesh in scope."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

# The JAX release that the program was written for.
_WRITTEN_FOR = (0, 3, 25)


class ResourceEnv(NamedTuple):
    """The mesh in scope, and the names and lengths of the serial loops."""

    physical_mesh: Mesh
    loops: tuple = ()

    @property
    def shape(self) -> dict:
        return {**self.physical_mesh.shape, **dict(self.loops)}

    @property
    def local_shape(self) -> dict:
        return {**self.physical_mesh.local_mesh.shape, **dict(self.loops)}


EMPTY_ENV = ResourceEnv(Mesh(np.empty((), object), ()))


class _ThreadResources(threading.local):
    env = EMPTY_ENV
    in_named_map = False

    @contextlib.contextmanager
    def changed(self, name: str, value: Any) -> Iterator[Any]:
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield getattr(value, "physical_mesh", None)
        finally:
            setattr(self, name, before)


thread_resources = _ThreadResources()


def use_mesh(mesh: Any) -> Any:
    """`with use_mesh(mesh):` gives the maps their mesh. Another context manager passes through."""
    return _entered(mesh) if isinstance(mesh, Mesh) else mesh


@contextlib.contextmanager
def _entered(mesh: Mesh) -> Iterator[Mesh]:
    with contextlib.ExitStack() as stack:
        # JAX's own `with mesh:` makes `jit` trace again for a new mesh, and libraries read it.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            stack.enter_context(mesh)
        with thread_resources.changed("env", thread_resources.env._replace(physical_mesh=mesh)):
            yield mesh


@contextlib.contextmanager
def new_mesh(devices: Any, axis_names: Any) -> Iterator[None]:
    with use_mesh(Mesh(devices, axis_names)):
        yield


def make_mesh(*args: Any, **kwargs: Any) -> Mesh:
    """`jax.make_mesh`, with axes that the compiler manages."""
    mesh = jax.make_mesh(*args, **kwargs)
    return mesh if "axis_types" in kwargs else Mesh(mesh.devices, mesh.axis_names)


def _current_mesh() -> Any:
    mesh = thread_resources.env.physical_mesh
    return None if mesh.empty else Mesh(mesh.devices, mesh.axis_names)


class SerialLoop:
    """In `axis_resources`: work through the axis in this many steps, to save memory."""

    def __init__(self, length: int) -> None:
        self.length = length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SerialLoop) and other.length == self.length

    def __hash__(self) -> int:
        return self.length


def serial_loop(name: Any, length: int) -> Any:
    env = thread_resources.env
    return thread_resources.changed("env", env._replace(loops=(*env.loops, (name, length))))
