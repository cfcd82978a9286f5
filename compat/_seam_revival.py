"""What reviving old names must know of the installed JAX's private parts."""

import pkgutil
from types import ModuleType
from typing import Any

import jax
from jax._src import config, core
from jax._src.array import ArrayImpl

__all__ = ["ArrayImpl", "x64_context"]

x64_context = config.enable_x64

#: Where the things that JAX made private have gone, if not to the same path under `jax._src`.
_PRIVATE_PATHS = {
    "jax.extend.ffi": ["jax.ffi"],
    "jax.lib.xla_client": ["jax._src.lib.xla_client"],
    "jax.interpreters.xla.xc": ["jax._src.lib.xla_client"],
    "jax.interpreters.xla.xe": ["jax._src.lib.xla_client._xla"],
    "jax.interpreters.xla.pytype_aval_mappings": ["jax._src.core.pytype_aval_mappings"],
    "jax.lax.standard_primitive": ["jax._src.lax.utils.standard_primitive"],
    "jax.lib.xla_bridge.get_compile_options": ["jax._src.compiler.get_compile_options"],
    "jax.lib.xla_client._xla": ["jax._src.lib.xla_client._xla"],
    "jax.lib.xla_extension": ["jax._src.lib.xla_client._xla"],
    "jax.sharding.GSPMDSharding": ["jax._src.sharding_impls.GSPMDSharding"],
    "jax.sharding.OpShardingSharding": ["jax._src.sharding_impls.GSPMDSharding"],
    "jax._src.sharding.OpShardingSharding": ["jax._src.sharding_impls.GSPMDSharding"],
}


def private_object(old_path: str) -> Any:
    """What was once public at this path. Raises LookupError if JAX has dropped it altogether."""
    for path in _PRIVATE_PATHS.get(old_path, [old_path.replace("jax.", "jax._src.", 1)]):
        try:
            return pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            continue
    raise LookupError(old_path)


def deprecated_names(module: ModuleType) -> dict[str, Any]:
    """What a module of JAX still serves, but only with a warning."""
    entries = vars(module).get("_deprecations")
    if not isinstance(entries, dict):
        return {}
    return {name: value for name, (_, value) in entries.items() if value is not None}


def remove_config_option(name: str) -> None:
    del jax.config._value_holders[name], jax.config.meta[name]


def axis_names_in_scope() -> list[Any]:
    return list(core.unsafe_get_axis_names())


def partly_manual_shard_map(
    f: Any, mesh: Any, in_specs: Any, out_specs: Any, check: bool, auto: frozenset
) -> Any:
    if not hasattr(jax, "shard_map"):
        return pkgutil.resolve_name("jax.experimental.shard_map:shard_map")(
            f, mesh, in_specs, out_specs, check, auto
        )
    manual = frozenset(mesh.axis_names) - auto
    return jax.shard_map(
        f, mesh=mesh, in_specs=in_specs, out_specs=out_specs, axis_names=manual, check_vma=check
    )


def is_placement_error(error: ValueError) -> bool:
    """Whether a compiled function refused an input for the devices that it is on."""
    return any(words in str(error) for words in ("incompatible devices", "does not match the sharding"))
