"""Tracing a mapped function's body, and knowing which maps enclose the current trace."""

import contextlib
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr
from jax.sharding import Mesh

from .... import _jax
from ...._errors import UnboundAxisError, listed
from ..stage1_plan.layouts import MeshAxis


@dataclass(frozen=True)
class Scope:
    """A map whose body is being traced, or a `jax.set_mesh` around it."""

    kind: str
    #: The mesh that maps inside it may spread over, if any.
    mesh: Mesh | None
    #: The mesh that was in scope at its call, which must stay so.
    entered: Mesh | None = None
    sizes: tuple[tuple[Hashable, int], ...] = ()

    @property
    def is_named(self) -> bool:
        return self.kind in ("xmap", "pmap", "soft_pmap")


class _Enclosing(threading.local):
    scopes: tuple[Scope, ...] = ()


enclosing = _Enclosing()


def named_scopes() -> list[Scope]:
    return [scope for scope in enclosing.scopes if scope.is_named]


def enclosing_names() -> set[Hashable]:
    """The names that our maps bind around the current trace."""
    return {name for scope in enclosing.scopes for name, _ in scope.sizes}


def mesh_axis_sizes(mesh: Mesh | None) -> dict[Hashable, int]:
    return {MeshAxis(axis): size for axis, size in mesh.shape.items()} if mesh else {}


@contextlib.contextmanager
def inside(scopes: tuple[Scope, ...]) -> Iterator[None]:
    before, enclosing.scopes = enclosing.scopes, scopes
    try:
        yield
    finally:
        enclosing.scopes = before


def jaxpr_and_tree(
    function: Callable[..., Any], args: Any, axis_sizes: Any = None
) -> tuple[ClosedJaxpr, Any]:
    """The jaxpr of `function(*args)`, and its result's structure."""
    trees = []

    def flat(*args: Any) -> list[Any]:
        leaves, tree = jax.tree.flatten(function(*args))
        trees.append(tree)
        return leaves

    flat.__name__ = getattr(function, "__name__", "body")
    with _jax.classic_scan():
        return jax.make_jaxpr(flat, axis_env=axis_sizes)(*args), trees[0]


def trace(
    function: Callable[..., Any], args: Any, scopes: tuple[Scope, ...]
) -> tuple[ClosedJaxpr, Any]:
    """The same, in the innermost of `scopes`."""
    with inside(scopes), _jax.no_ambient_mesh():
        try:
            return jaxpr_and_tree(function, args, scopes[-1].sizes)
        except NameError as error:
            name = _jax.unbound_axis_name(error)
            if name is None or isinstance(error, UnboundAxisError):
                raise
            raise unbound_axis(name, scopes).with_traceback(error.__traceback__) from None


def unbound_axis(name: Hashable, scopes: Sequence[Scope]) -> UnboundAxisError:
    """The error for a collective over a name that nothing binds."""
    bound = [name for scope in scopes for name, _ in scope.sizes if not isinstance(name, MeshAxis)]
    meshes = [scope.mesh for scope in scopes if scope.mesh]
    message = (
        f"unbound axis name: {name}. The axis names that the maps bind here are: {listed(bound)}."
    )
    if any(str(name) == str(axis) for mesh in meshes for axis in mesh.axis_names):
        message += (
            " That is a mesh axis; use an axis name that xmap's axis_resources assigns to it."
        )
    return UnboundAxisError(message)
