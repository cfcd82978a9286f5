"""From what pjit and with_sharding_constraint accept as a spec to a checked Sharding."""

import enum
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

from ..._errors import NoMeshError, listed
from ..resources import ResourceEnv, describe_scope, native_mesh
from .trees import Prefix


class Choice(enum.Enum):
    """A sharding that is not spelled out."""

    UNSPECIFIED = "left out"
    FROM_GDA = "that of the argument"
    AUTO = "the compiler's"

    def __call__(self, mesh: Mesh) -> "Choice":
        """Later releases wrote `AUTO(mesh)`."""
        return self

    def __repr__(self) -> str:
        return self.name


UNSPECIFIED, FROM_GDA, AUTO = Choice.UNSPECIFIED, Choice.FROM_GDA, Choice.AUTO


def parse_shardings(specs: Any, title: str, may_be_unconstrained: bool = False) -> Prefix:
    def parse(path: Any, spec: Any) -> Any:
        where = title + jax.tree_util.keystr(path)
        if isinstance(spec, PartitionSpec):
            return _normal_spec(spec, where, may_be_unconstrained)
        if not isinstance(spec, Sharding | Choice):
            raise TypeError(
                f"{where} is {spec!r}, but it takes a PartitionSpec, a Sharding or None. Mesh axes "
                "are written as PartitionSpec('x', None)."
            )
        return spec

    return Prefix.of(jax.tree_util.tree_map_with_path(parse, specs), title)


def _normal_spec(spec: PartitionSpec, where: str, may_be_unconstrained: bool) -> PartitionSpec:
    entries = [tuple(entry) if isinstance(entry, list) else entry for entry in spec]
    axes = mesh_axes_of(entries)
    if repeated := {axis for axis in axes if axes.count(axis) > 1}:
        raise ValueError(
            f"{where} is {spec}, which uses the mesh axis {listed(repeated)} twice. An axis can "
            "split only one dimension."
        )
    if not may_be_unconstrained and any(e is PartitionSpec.UNCONSTRAINED for e in entries):
        raise ValueError(
            f"{where} is {spec}, but UNCONSTRAINED is for with_sharding_constraint only. Leave "
            "the shardings out to let the compiler choose."
        )
    return PartitionSpec(*entries)


def mesh_axes_of(entries: Any) -> list[Hashable]:
    return [
        axis
        for entry in entries
        if entry is not None and entry is not PartitionSpec.UNCONSTRAINED
        for axis in (entry if isinstance(entry, tuple) else (entry,))
    ]


def resolve(spec: Any, env: ResourceEnv, subject: Callable[[], str], role: str) -> Sharding | None:
    """None where the compiler is to choose.

    For errors, `subject` names the value, and `role` is its kind, such as "pjit outputs".
    """
    if isinstance(spec, Choice):
        return None
    if isinstance(spec, NamedSharding) and isinstance(spec.mesh, Mesh):
        mesh = native_mesh(spec.mesh)
        if mesh is not spec.mesh and mesh is not None:
            return NamedSharding(mesh, spec.spec, memory_kind=spec.memory_kind)
    if isinstance(spec, Sharding):
        return spec
    spec, mesh = PartitionSpec() if spec is None else spec, native_mesh(env.physical_mesh)
    if missing := [axis for axis in mesh_axes_of(spec) if axis not in env.physical_resource_axes]:
        error = ValueError if mesh else NoMeshError
        raise error(
            f"{subject()} has the spec {spec}, with the mesh axis {listed(missing)}, but "
            + describe_scope(env._replace(loops=()))
            + _words_that_old_code_matches(role, spec, missing[0], mesh)
        )
    return NamedSharding(mesh, spec) if mesh else None


def _words_that_old_code_matches(role: str, spec: Any, axis: Hashable, mesh: Mesh | None) -> str:
    """Code that is to run with or without a mesh catches the error, and looks for these."""
    later = "" if mesh else " A PartitionSpec requires a non-empty mesh."
    return (
        f"\n(One of {role} was given the resource assignment of PartitionSpec{tuple(spec)}, but "
        f"resource axis {axis} is undefined. Did you forget to declare the mesh?{later})"
    )


def require_fit(
    sharding: Sharding | None, shape: Sequence[int], subject: Callable[[], str], even: bool = True
) -> None:
    if not isinstance(sharding, NamedSharding):
        return
    spec = sharding.spec
    if len(spec) > len(shape):
        raise ValueError(
            f"{subject()} has shape {tuple(shape)}, but its spec {spec} has {len(spec)} entries. "
            "Give at most one for each dimension."
        )
    for dim, entry in enumerate(spec):
        if even and shape[dim] % (parts := parts_of(sharding, entry)):
            raise ValueError(
                f"{subject()} has shape {tuple(shape)}, but its spec {spec} splits dimension "
                f"{dim} over the mesh axis {entry!r} into {parts} parts, which does not divide "
                f"{shape[dim]}. Pad it to a multiple of {parts}, or leave it unsharded."
            )


def parts_of(sharding: NamedSharding, entry: Any) -> int:
    return math.prod(sharding.mesh.shape[axis] for axis in mesh_axes_of([entry]))
