"""Finds what was once public and now lives on, deprecated or private."""

import importlib
import pkgutil
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from .private import lookup

Client = lookup("lib:xla_client.Client", "the device order of old Flax")
_lowerings = lookup("interpreters.mlir:_lowerings", "old XLA translation rules")

#: Where the things that JAX made private have gone, if not to the same path under `jax._src`.
_PRIVATE_PATHS: dict[str, Sequence[str]] = {
    "jax._src.lax.lax": ["jax.lax"],
    "jax._src.numpy.lax_numpy": ["jax.numpy"],
    "jax._src.numpy.lax_numpy._ScalarMeta": ["jax._src.numpy.scalar_types._ScalarMeta"],
    "jax._src.tree_util._registry": [f"{__name__}._NODE_TYPES"],
    "jax.config.define_bool_state": ["jax._src.config.bool_state"],
    "jax.config.define_enum_state": ["jax._src.config.enum_state"],
    "jax.experimental.layout.DeviceLocalLayout": ["jax._src.layout.Layout"],
    "jax.experimental.pjit.pjit_p": ["jax._src.pjit.jit_p"],
    "jax._src.pjit.pjit_p": ["jax._src.pjit.jit_p"],
    "jax.lib.xla_bridge._backends": ["jax._src.xla_bridge._backends"],
    "jax.lib.xla_client._local_backends": ["jax._src.xla_bridge._backends"],
    "jax.tree_util.register_keypaths": [f"{__package__}.key_paths.register_keypaths"],
    **{
        f"jax.core.{name}": [f"{__package__}.old_core.{name}"]
        for name in ("ConcreteArray", "abstract_unit", "unit", "unitvar")
    },
    "jax.interpreters.xla.xla_call_p": [f"{__package__}.old_core.xla_call_p"],
    "jax.extend.ffi": ["jax.ffi"],
    "jax.lib.xla_client": ["jax._src.lib.xla_client"],
    **dict.fromkeys(
        ["jax.array_ref", "jax.experimental.mutable_array", "jax._src.core.mutable_array"],
        ("jax._src.core.new_ref", "jax._src.core.mutable_array"),
    ),
    **dict.fromkeys(
        ["jax.ArrayRef", "jax.experimental.MutableArray", "jax._src.core.MutableArray"],
        ("jax._src.core.Ref", "jax._src.core.MutableArray"),
    ),
    "jax.numpy._ScalarMeta": [
        "jax._src.numpy.scalar_types._ScalarMeta",
        "jax._src.numpy.lax_numpy._ScalarMeta",
    ],
    "jax.interpreters.xla.pytype_aval_mappings": ["jax._src.core.pytype_aval_mappings"],
    "jax.lax.standard_primitive": ["jax._src.lax.utils.standard_primitive"],
    "jax.lib.xla_bridge.get_compile_options": ["jax._src.compiler.get_compile_options"],
    "jax.lib.xla_extension": ["jax._src.lib.xla_client._xla"],
    "jaxlib.xla_extension": ["jax._src.lib.xla_client._xla"],
    "jax.sharding.GSPMDSharding": ["jax._src.sharding_impls.GSPMDSharding"],
    "jax.sharding.OpShardingSharding": ["jax._src.sharding_impls.GSPMDSharding"],
    "jax._src.sharding.OpShardingSharding": ["jax._src.sharding_impls.GSPMDSharding"],
}


class _NodeTypes:
    """The old registry of pytree nodes, as far as asking what is in it."""

    def __contains__(self, kind: type) -> bool:
        return lookup("tree_util:is_tree_node", "the old registry of pytree nodes")(kind)


_NODE_TYPES = _NodeTypes()


def private_object(old_path: str) -> Any:
    """What was once public at this path. Raises LookupError if JAX has dropped it altogether."""
    if old_path.startswith("jax.test_util."):
        importlib.import_module("absl")  # JAX's test helpers need it, but JAX does not install it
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


def has_lowering(primitive: Any) -> bool:
    """Whether it has a rule for all platforms."""
    return _lowerings.get(primitive) is not None
