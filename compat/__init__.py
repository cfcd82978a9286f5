"""Old parallel JAX APIs, rebuilt on today's JAX.

Names load on first use, so importing this package does not import JAX: the runner lets a
script set its environment variables first, and `scan` and `fix` need no JAX at all.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _former_names  # noqa: F401

if TYPE_CHECKING:
    from ._engine.arrays import (
        GlobalDeviceArray,
        MeshPspecSharding,
        PositionalSharding,
        ShardedDeviceArray,
        device_put_replicated,
        device_put_sharded,
        sharded_jit,
    )
    from ._engine.maps import AUTO, FROM_GDA, with_sharding_constraint
    from ._engine.maps.pjit import pjit
    from ._engine.maps.pmap import pmap
    from ._engine.maps.shard_map import shard_map
    from ._engine.maps.soft_pmap import soft_pmap
    from ._engine.maps.xmap import xmap
    from ._engine.named import (
        NamedShape,
        as_named_shape,
        grad,
        pargmax,
        pargmin,
        pgather,
        value_and_grad,
        vjp,
        xeinsum,
    )
    from ._engine.named.einsum import einsum
    from ._engine.named.pdot import pdot
    from ._engine.resources import (
        EMPTY_ENV,
        Mesh,
        PartitionSpec,
        ResourceEnv,
        SerialLoop,
        mesh,
        serial_loop,
        thread_resources,
    )
    from ._errors import (
        JAXTypeError,
        VaryingResultWarning,
    )
    from ._runtime.installation import (
        install,
        load_ipython_extension,
        uninstall,
        unload_ipython_extension,
    )

__version__ = "0.3.0"

_HOMES = {
    "._engine.arrays": "GlobalDeviceArray MeshPspecSharding PositionalSharding ShardedDeviceArray "
    "device_put_replicated device_put_sharded sharded_jit",
    "._engine.maps": "AUTO FROM_GDA pjit pmap shard_map soft_pmap with_sharding_constraint xmap",
    "._engine.named": "NamedShape as_named_shape einsum grad pargmax pargmin pdot pgather "
    "value_and_grad vjp xeinsum",
    "._engine.resources": "EMPTY_ENV Mesh PartitionSpec ResourceEnv SerialLoop mesh serial_loop "
    "thread_resources",
    "._errors": "JAXTypeError VaryingResultWarning",
    "._runtime.installation": "install load_ipython_extension uninstall unload_ipython_extension",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
_SUBMODULES = ("global_device_array", "legacy", "maps", "nn", "random", "stdlib")

__all__ = [
    #: As a spec for `pjit`, this leaves the sharding to the compiler.
    "AUTO",
    "EMPTY_ENV",
    #: As an input spec for `pjit`, this uses the sharding that the argument already has.
    "FROM_GDA",
    "GlobalDeviceArray",
    "JAXTypeError",
    "Mesh",
    "MeshPspecSharding",
    "NamedShape",
    "PartitionSpec",
    "PositionalSharding",
    "ResourceEnv",
    "SerialLoop",
    "ShardedDeviceArray",
    "VaryingResultWarning",
    "as_named_shape",
    "device_put_replicated",
    "device_put_sharded",
    "einsum",
    "grad",
    "install",
    "load_ipython_extension",
    "mesh",
    "pargmax",
    "pargmin",
    "pdot",
    "pgather",
    "pjit",
    "pmap",
    "serial_loop",
    "shard_map",
    "sharded_jit",
    "soft_pmap",
    "thread_resources",
    "uninstall",
    "unload_ipython_extension",
    "value_and_grad",
    "vjp",
    "with_sharding_constraint",
    "xeinsum",
    "xmap",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOME_OF[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
