"""Meshes, and the functions that make them or put arrays on them."""

import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, Mesh

from ..patcher import UNCHANGED, Patcher, replacing, rescuing, wrapping

_CONSTRUCTOR = "__new__" if "__new__" in vars(AbstractMesh) else "__init__"


def shape_is_a_copy(patcher: Patcher) -> None:
    today = vars(Mesh)["shape"]

    def shape(mesh: Mesh) -> Any:
        shared = today.__get__(mesh)
        if not patcher.applies_to(sys._getframe(1), "shape"):
            return shared
        patcher.record()
        return shared.copy()

    patcher.set(Mesh, "shape", property(shape))


@replacing
def devices_are_copied(
    patcher: Patcher, today: Callable, cls: type, devices: Any, *args: Any, **kwargs: Any
) -> Any:
    if isinstance(devices, np.ndarray) and devices.flags.writeable:
        patcher.record()
    return today(cls, np.array(devices), *args, **kwargs)


def abstract_axes_are_auto(patcher: Patcher) -> None:
    def construct(
        today: Callable, own: Any, axis_sizes: Any, axis_names: Any, **options: Any
    ) -> Any:
        if options.get("axis_types") is not None:
            return UNCHANGED
        options["axis_types"] = (jax.sharding.AxisType.Auto,) * len(axis_names)
        return today(own, axis_sizes, axis_names, **options)

    patcher.wrap(construct, (AbstractMesh, _CONSTRUCTOR))


def abstract_mesh_from_pairs(patcher: Patcher) -> None:
    def construct(today: Callable, own: Any, shape_tuple: Any) -> Any:
        sizes = dict(shape_tuple)
        return today(own, tuple(sizes.values()), tuple(sizes))

    patcher.rescue(construct, (AbstractMesh, _CONSTRUCTOR))


@rescuing
def mesh_shape_of_one_number(today: Callable, mesh_shape: Any, *args: Any, **kwargs: Any) -> Any:
    return UNCHANGED if np.ndim(mesh_shape) else today([mesh_shape], *args, **kwargs)


@wrapping
def gpus_in_the_given_order(
    today: Callable, mesh_shape: Any, devices: Any = None, **options: Any
) -> Any:
    if devices is None or getattr(np.ravel(devices)[-1], "platform", None) != "gpu":
        return UNCHANGED
    return np.reshape(devices, today(mesh_shape, devices, **options).shape)


@rescuing
def global_shape_is_ignored(
    today: Callable, sharding: Any, local_data: Any, global_shape: Any
) -> Any:
    return today(sharding, local_data) if jax.process_count() == 1 else UNCHANGED
