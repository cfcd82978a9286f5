"""with_sharding_constraint, with the mesh taken from the resource environment."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding, PartitionSpec, Sharding

from ... import _jax
from ..lowering.stage1_plan.layouts import MeshAxis
from ..lowering.stage2_analyse.tracing import enclosing_names, named_scopes
from ..lowering.transfer import Transfer, transfer
from ..resources import thread_resources
from .shardings import UNSPECIFIED, mesh_axes_of, parse_shardings, parts_of, require_fit, resolve
from .trees import namer


def with_sharding_constraint(
    x: Any, shardings: Any = UNSPECIFIED, *, axis_resources: Any = UNSPECIFIED
) -> Any:
    """Have the compiler shard `x` as given; outside any trace, reshard it.

    `shardings`, or `axis_resources` by its older name, is a pytree prefix of `x` whose leaves are
    PartitionSpecs, Shardings, or None for replicated.
    """
    if (shardings is UNSPECIFIED) == (axis_resources is UNSPECIFIED):
        raise TypeError("with_sharding_constraint takes one of shardings and axis_resources.")
    given = axis_resources if shardings is UNSPECIFIED else shardings
    prefix = parse_shardings(given, "with_sharding_constraint's spec", may_be_unconstrained=True)
    leaves, tree = jax.tree.flatten(x)
    env, path = thread_resources.env, namer("with_sharding_constraint's x", tree)
    if env.physical_mesh.empty and _is_in_ported_pjit():
        specs = (PartitionSpec() if spec is None else spec for spec in prefix.over(tree, "values"))
        return tree.unflatten(map(_jax.native_constraint, leaves, specs))
    results = []
    for leaf, (value, spec) in enumerate(zip(leaves, prefix.over(tree, "values"))):
        sharding = resolve(spec, env, partial(path, leaf), "with_sharding_constraint arguments")
        require_fit(sharding, jnp.shape(value), partial(path, leaf), even=False)
        results.append(constrain(value, sharding))
    return tree.unflatten(results)


def _is_in_ported_pjit() -> bool:
    """The helper that `port` writes gives JAX the mesh's axes, and no devices."""
    return bool(getattr(_jax.abstract_mesh(), "axis_names", ())) and not _jax.manual_axes()


def constrain(x: Any, sharding: Sharding | None) -> Any:
    if sharding is None:
        return x
    if named_scopes():
        # The body of a named map already runs per device: what remains is the old check.
        axes = map(MeshAxis, mesh_axes_of(getattr(sharding, "spec", ())))
        return transfer(x, Transfer.CLAIM, [axis for axis in axes if axis in enclosing_names()])
    if isinstance(sharding, NamedSharding):
        sharding = _as_far_as_possible(sharding, jnp.shape(x))
    if _jax.at_top_level():
        return jax.device_put(x, sharding)
    return _jax.native_constraint(x, sharding)


def _as_far_as_possible(sharding: NamedSharding, shape: Sequence[int]) -> NamedSharding:
    """Give up the parts of a spec that old releases took and today's JAX refuses."""
    # Only inside a program can a dimension be left open.
    spare = None if _jax.at_top_level() else PartitionSpec.UNCONSTRAINED
    taken = _jax.spmd_axis_names()  # vmap will add these to the spec, for its own dimension

    def possible(size: int, entry: Any) -> Any:
        axes = mesh_axes_of([entry])
        if taken.intersection(axes):
            entry = tuple(axis for axis in axes if axis not in taken) or spare
        is_uneven = size % parts_of(sharding, entry) != 0
        return spare if is_uneven or entry is PartitionSpec.UNCONSTRAINED else entry

    entries = list(map(possible, shape, sharding.spec))
    if entries == list(sharding.spec):
        return sharding
    return NamedSharding(sharding.mesh, PartitionSpec(*entries))
