"""jaxlib's extension module, under both its spellings."""

from .removal import Removal, each

_REMOVED = {"jaxlib.xla_extension": "0.6.1", "jax.lib.xla_extension": "0.8.0"}

# fmt: off
ENTRIES = [
    Removal("jaxlib.xla_extension", "module", removed="0.6.1", internal=True),
    Removal("jaxlib.xla_extension.XlaRuntimeError", removed="0.6.1",
        native="jax.errors.JaxRuntimeError"),
    Removal("jaxlib.xla_extension.DeviceArray", removed="0.4.14",
        stand_in="compat.legacy.DeviceArray"),
    *(
        entry
        for module, removed in _REMOVED.items()
        for entry in [
            Removal(f"{module}.Device", removed=removed, native="jax.Device"),
            Removal(f"{module}.ArrayImpl", added="0.4.7", removed=removed,
                 stand_in="compat.legacy.DeviceArray"),
            Removal(f"{module}.PmapFunction", removed=removed,
                 stand_in="compat.legacy.pmap_types.PmapFunction"),
            Removal(f"{module}.PyTreeDef", removed="0.3.15", native="jax.tree_util.PyTreeDef"),
            Removal(f"{module}.PjitFunction", added="0.4.1", removed=removed,
                 stand_in="compat.legacy.CompiledFunction"),
            Removal(f"{module}.CompiledFunction", removed="0.4.14",
                 stand_in="compat.legacy.CompiledFunction"),
            *each(module + ".{}", "CpuDevice GpuDevice TpuDevice", removed="0.3.15",
                  stand_in="compat.legacy.{}", advice="test `device.platform`"),
            *each(module + ".{}", "Buffer DeviceArrayBase PyLocalBuffer", removed="0.4.14",
                  stand_in="compat.legacy.DeviceArray"),
        ]
    ),
]
