"""The resource environment: a mesh and any serial loops, held per thread."""

import contextlib
import operator
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from ... import _jax
from ..._errors import listed


class Loop(NamedTuple):
    name: Hashable
    length: int


class SerialLoop:
    """A resource that works through a named axis in `length` chunks, one after another."""

    def __init__(self, length: int) -> None:
        self.length = _loop_length(length)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SerialLoop) and other.length == self.length

    def __hash__(self) -> int:
        return hash(self.length)

    def __repr__(self) -> str:
        return f"SerialLoop({self.length})"


def _loop_length(length: int) -> int:
    if operator.index(length) < 1:
        raise ValueError(f"A serial loop needs a length of at least 1, but got {length}.")
    return int(length)


class ResourceEnv(NamedTuple):
    """The resources that `axis_resources` and a PartitionSpec can name."""

    physical_mesh: Mesh
    loops: tuple[Loop, ...] = ()

    def with_mesh(self, mesh: Mesh) -> "ResourceEnv":
        if taken := self.loop_resource_axes & set(mesh.axis_names):
            raise ValueError(
                f"The mesh axis {listed(taken)} has the name of an enclosing serial loop. "
                "Rename one of them."
            )
        return self._replace(physical_mesh=mesh)

    def with_extra_loop(self, loop: Loop) -> "ResourceEnv":
        if loop.name in self.resource_axes:
            raise ValueError(
                f"The serial loop {loop.name!r} has the name of a mesh axis or loop that is "
                "already in scope. Give it another name."
            )
        return self._replace(loops=(*self.loops, loop))

    @property
    def physical_resource_axes(self) -> set[Hashable]:
        return set(self.physical_mesh.axis_names)

    @property
    def loop_resource_axes(self) -> set[Hashable]:
        return {loop.name for loop in self.loops}

    @property
    def resource_axes(self) -> set[Hashable]:
        return self.physical_resource_axes | self.loop_resource_axes

    @property
    def shape(self) -> OrderedDict[Hashable, int]:
        return OrderedDict([*self.physical_mesh.shape.items(), *self.loops])

    @property
    def local_shape(self) -> OrderedDict[Hashable, int]:
        return OrderedDict([*self.physical_mesh.local_mesh.shape.items(), *self.loops])


#: The environment with no mesh and no loops.
EMPTY_ENV = ResourceEnv(Mesh(np.empty((), dtype=object), ()))


class _ThreadResources(threading.local):
    """Holds `env`. Of our own mesh, JAX's `with mesh:` and `jax.set_mesh`, the latest wins."""

    def __init__(self) -> None:
        self.assigned = EMPTY_ENV
        self._entered: Mesh | None = None
        self._ambient: Mesh | None = None
        self._outer: list[tuple[ResourceEnv, Mesh | None, Mesh | None, Mesh | None]] = []

    @property
    def env(self) -> ResourceEnv:
        entered, ambient = _jax.entered_mesh(), _jax.ambient_mesh()
        if ambient is not self._ambient and ambient is not None:
            return self.assigned._replace(physical_mesh=ambient)
        if entered is not self._entered:
            return self.assigned._replace(physical_mesh=entered or EMPTY_ENV.physical_mesh)
        return self.assigned

    @env.setter
    def env(self, env: ResourceEnv) -> None:
        if not isinstance(getattr(env, "physical_mesh", None), Mesh):
            raise TypeError(f"thread_resources.env takes ResourceEnv(mesh), but got {env!r}.")
        _jax.replace_entered_mesh(getattr(env.physical_mesh, "native", env.physical_mesh))
        self.assigned = ResourceEnv(env.physical_mesh, tuple(getattr(env, "loops", ())))
        self._entered, self._ambient = _jax.entered_mesh(), _jax.ambient_mesh()

    def push(self, env: ResourceEnv) -> None:
        self._outer.append((self.assigned, self._entered, self._ambient, _jax.entered_mesh()))
        self.env = env

    def pop(self) -> None:
        self.assigned, self._entered, self._ambient, entered = self._outer.pop()
        _jax.replace_entered_mesh(entered or EMPTY_ENV.physical_mesh)


#: Its `env` is this thread's ResourceEnv, which can be read and assigned.
thread_resources = _ThreadResources()


@contextlib.contextmanager
def entering(env: ResourceEnv) -> Iterator[None]:
    thread_resources.push(env)
    try:
        yield
    finally:
        thread_resources.pop()


@contextlib.contextmanager
def serial_loop(name: Hashable, length: int) -> Iterator[None]:
    """Put a serial loop in scope under `name`, for use in `axis_resources`."""
    with entering(thread_resources.env.with_extra_loop(Loop(name, _loop_length(length)))):
        yield
