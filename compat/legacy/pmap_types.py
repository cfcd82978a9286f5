"""The names by which libraries recognised pmap: its primitive, sharding and function type."""

from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.sharding import NamedSharding

from .._engine.arrays.results import is_on_pmap_mesh, row_per_device
from .._engine.maps.pmap import pmapped
from .._jax import is_pmap_sharding

__all__ = ["PmapFunction", "PmapSharding", "xla_pmap_p"]


class _PmapPrimitive(Primitive):
    multiple_results = map_primitive = True

    def bind(self, *args: Any, **params: Any) -> NoReturn:
        raise NotImplementedError(
            "xla_pmap_p cannot be bound: pmap has no primitive any more. Call jax.pmap."
        )


#: Rules can be registered for it, and it can be compared, but it appears in no jaxpr.
xla_pmap_p = _PmapPrimitive("xla_pmap")


class _MadeByPmap(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return type(instance).__name__ == "PmapFunction" or instance in pmapped


class PmapFunction(metaclass=_MadeByPmap):
    """For `isinstance`: true of what `pmap` returns."""


class _LaidOutByPmap(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        if is_on_pmap_mesh(instance):
            return any(instance.spec)
        return isinstance(instance, jax.sharding.Sharding) and is_pmap_sharding(instance)


class PmapSharding(metaclass=_LaidOutByPmap):
    """For `isinstance`: true of the sharding of pmap's rows. Making one gives a NamedSharding."""

    def __new__(cls, devices: Any, sharding_spec: Any) -> Any:
        cuts = [type(cut).__name__ for cut in sharding_spec.sharding]
        dims = [dim for dim, cut in enumerate(cuts) if cut != "NoSharding"]
        if len(dims) > 1 or len(sharding_spec.mesh_mapping) > 1:
            raise ValueError(
                f"PmapSharding can only split one dimension over all its devices, but got "
                f"{sharding_spec}. Use jax.sharding.NamedSharding."
            )
        return row_per_device(np.ravel(devices).tolist(), dims[0] if dims else None)

    @staticmethod
    def default(
        shape: Sequence[int], sharded_dim: int = 0, devices: Sequence[Any] | None = None
    ) -> NamedSharding:
        """The sharding that pmap gives an array of this shape."""
        chosen = jax.local_devices()[: shape[sharded_dim]] if devices is None else devices
        return row_per_device(chosen, sharded_dim)
