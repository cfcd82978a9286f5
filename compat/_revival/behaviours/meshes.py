"""Meshes, and the functions that make them or put arrays on them."""

import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, Mesh

from .restoration import UNCHANGED, Restoration

_CONSTRUCTOR = "__new__" if "__new__" in vars(AbstractMesh) else "__init__"


def shape_is_a_copy(restoration: Restoration) -> None:
    today = vars(Mesh)["shape"]

    def shape(mesh: Mesh) -> Any:
        shared = today.__get__(mesh)
        return shared.copy() if restoration.client(sys._getframe(1), "shape") else shared

    restoration.patches.set(Mesh, "shape", property(shape))


def devices_are_copied(restoration: Restoration) -> None:
    today = Mesh.__new__

    def new(cls: type, devices: Any, *args: Any, **kwargs: Any) -> Any:
        return today(cls, np.array(devices), *args, **kwargs)

    restoration.patches.set(Mesh, "__new__", staticmethod(new))


def abstract_axes_are_auto(restoration: Restoration) -> None:
    def construct(
        today: Callable, own: Any, axis_sizes: Any, axis_names: Any, **options: Any
    ) -> Any:
        if options.get("axis_types") is not None:
            return UNCHANGED
        options["axis_types"] = (jax.sharding.AxisType.Auto,) * len(axis_names)
        return today(own, axis_sizes, axis_names, **options)

    restoration.wrap_method(construct, AbstractMesh, _CONSTRUCTOR)


def abstract_mesh_from_pairs(restoration: Restoration) -> None:
    def construct(today: Callable, own: Any, shape_tuple: Any) -> Any:
        sizes = dict(shape_tuple)
        return today(own, tuple(sizes.values()), tuple(sizes))

    restoration.rescue_method(construct, AbstractMesh, _CONSTRUCTOR)


def mesh_shape_of_one_number(restoration: Restoration) -> None:
    def create(today: Callable, mesh_shape: Any, *args: Any, **kwargs: Any) -> Any:
        return UNCHANGED if np.ndim(mesh_shape) else today([mesh_shape], *args, **kwargs)

    restoration.rescue(create)


def gpus_in_the_given_order(restoration: Restoration) -> None:
    def create(today: Callable, mesh_shape: Any, devices: Any = None, **options: Any) -> Any:
        if devices is None or getattr(np.ravel(devices)[-1], "platform", None) != "gpu":
            return UNCHANGED
        return np.reshape(devices, today(mesh_shape, devices, **options).shape)

    restoration.wrap(create)


def global_shape_is_ignored(restoration: Restoration) -> None:
    def make_array(today: Callable, sharding: Any, local_data: Any, global_shape: Any) -> Any:
        return today(sharding, local_data) if jax.process_count() == 1 else UNCHANGED

    restoration.rescue(make_array)
