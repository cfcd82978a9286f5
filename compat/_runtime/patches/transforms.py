"""Transforms, meshes and callbacks."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from packaging.version import Version

from ..._jax import at_top_level
from ..._settings import settings
from ..patcher import UNCHANGED, Patcher, rescuing, wrapping

#: Before, a callback outside any transform got the caller's own arrays.
_EAGER_CALLBACKS_COMPILE_FROM = Version("0.3.18")


@wrapping
def auto_mesh_axes(today: Callable, *args: Any, **kwargs: Any) -> Any:
    if len(args) > 2 or kwargs.get("axis_types") is not None:
        return UNCHANGED
    if "axis_shapes" in kwargs:  # since renamed
        args = (kwargs.pop("axis_shapes"), *args)
    mesh = today(*args, **kwargs)
    return jax.sharding.Mesh(mesh.devices, mesh.axis_names)


@rescuing
def unknown_static_arguments(today: Callable, fun: Any = None, *args: Any, **options: Any) -> Any:
    try:
        parameters = inspect.signature(fun).parameters
    except (TypeError, ValueError):
        return UNCHANGED
    kinds = [parameter.kind for parameter in parameters.values()]
    count = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)

    def exists(argument: int | str) -> bool:
        if isinstance(argument, str):
            return argument in parameters or inspect.Parameter.VAR_KEYWORD in kinds
        return -count <= argument < count or inspect.Parameter.VAR_POSITIONAL in kinds

    lists = {
        name: [value] if isinstance(value, int | str) else list(value)
        for name, value in options.items()
        if name.endswith(("_argnums", "_argnames")) and value is not None
    }
    known = {name: list(filter(exists, arguments)) for name, arguments in lists.items()}
    return UNCHANGED if known == lists else today(fun, *args, **{**options, **known})


@dataclass(frozen=True)
class _GivenNumpy:
    """Equal for equal callbacks, so that an eager call finds the program of the one before."""

    callback: Callable

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = jax.tree.map(_as_numpy, (args, kwargs))
        return self.callback(*args, **kwargs)


def _as_numpy(x: Any) -> Any:
    is_plain = isinstance(x, jax.Array) and not jax.dtypes.issubdtype(x.dtype, jax.dtypes.extended)
    return np.asarray(x) if is_plain else x


def numpy_for_callbacks(patcher: Patcher) -> None:
    is_called_directly = settings.is_before(_EAGER_CALLBACKS_COMPILE_FROM)

    def call(today: Callable, callback: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not callable(callback) or (is_called_directly and at_top_level()):
            return UNCHANGED
        return today(_GivenNumpy(callback), *args, **kwargs)

    patcher.wrap(call)


@wrapping
def jacobian_options(today: Callable, *args: Any, **kwargs: Any) -> Any:
    options = dict(zip(("holomorphic", "allow_int"), args[2:]))
    return today(*args[:2], **options, **kwargs) if options else UNCHANGED


def cost_analysis_in_a_list(patcher: Patcher) -> None:
    def cost_analysis(today: Callable, compiled: Any) -> Any:
        costs = today(compiled)
        return [costs] if isinstance(costs, dict) else costs

    patcher.wrap(cost_analysis, (jax.stages.Compiled, "cost_analysis"))
