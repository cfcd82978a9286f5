"""How the collectives read their axis names."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..._jax.meshes import abstract_mesh
from ..patcher import UNCHANGED, Patcher, wrapping


def _names_no_axis(axis_name: Any) -> bool:
    return isinstance(axis_name, list | tuple) and not axis_name


@wrapping
def lists_of_axis_names(today: Callable, x: Any, axis_name: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(axis_name, list):
        return UNCHANGED
    return today(x, tuple(axis_name), *args, **kwargs)


def sum_over_no_axes(patcher: Patcher) -> None:
    def counted(x: Any) -> Any:
        return jnp.asarray(x, "int32") if jnp.result_type(x).kind == "b" else x

    def psum(today: Callable, x: Any, axis_name: Any, **options: Any) -> Any:
        return jax.tree.map(counted, x) if _names_no_axis(axis_name) else UNCHANGED

    patcher.wrap(psum)


def gather_over_no_axes(patcher: Patcher) -> None:
    def changing_rank(change: Callable, option: str) -> Callable:
        def collective(today: Callable, x: Any, axis_name: Any, **options: Any) -> Any:
            if not _names_no_axis(axis_name) or options.get("tiled"):
                return UNCHANGED
            return jax.tree.map(lambda leaf: change(leaf, options.get(option, 0)), x)

        return collective

    patcher.wrap(changing_rank(jnp.expand_dims, "axis"), "jax.lax.all_gather")
    patcher.wrap(changing_rank(jnp.squeeze, "scatter_dimension"), "jax.lax.psum_scatter")


@wrapping
def permute_in_mesh_order(today: Callable, x: Any, axis_name: Any, perm: Any) -> Any:
    if not isinstance(axis_name, list | tuple):
        return UNCHANGED
    in_order = tuple(name for name in abstract_mesh().manual_axes if name in axis_name)
    if len(in_order) != len(axis_name) or in_order == tuple(axis_name):
        return UNCHANGED
    return today(x, in_order, perm)
