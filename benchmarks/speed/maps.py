"""Our maps on today's JAX, or the real ones on an old JAX, and what a hand port needs."""

import jax
import numpy as np

IS_OLD = tuple(map(int, jax.__version__.split(".")[:3])) < (0, 4, 38)

if IS_OLD:
    from jax.experimental import maps
    from jax.experimental.maps import xmap

    enter_mesh = getattr(maps, "mesh", None) or getattr(maps, "Mesh", None) or jax.sharding.Mesh
else:
    from jax.sharding import Mesh, NamedSharding
    from jax.sharding import PartitionSpec as P

    from compat import mesh as enter_mesh
    from compat import xmap
    from compat._jax import shard_map

__all__ = ["IS_OLD", "enter_mesh", "grid", "hand_port", "place", "xmap"]


def grid(**sizes):
    """The devices and names of a mesh."""
    shape = tuple(sizes.values())
    return np.array(jax.devices()[: np.prod(shape)]).reshape(shape), tuple(sizes)


def hand_port(per_device, mesh, in_specs, out_specs):
    return jax.jit(shard_map(per_device, Mesh(*mesh), in_specs, out_specs))


def place(tree, mesh, *axes):
    """Put arrays on their devices beforehand, split along their first dimension over `axes`."""
    if not IS_OLD:
        return jax.device_put(tree, NamedSharding(Mesh(*mesh), P(*axes)))
    names = ["i", ...] if axes else {}
    resources = {"i": axes} if axes else {"i": mesh[1]}
    sizes = {} if axes else {"i": mesh[0].size}
    if not jax.tree_util.tree_leaves(tree):
        return tree
    with enter_mesh(*mesh):
        return xmap(lambda x: x, (names,), names, axis_sizes=sizes, axis_resources=resources)(tree)
