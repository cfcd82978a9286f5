"""jaxlib's extension module, under both its spellings."""

from .move import Move, rows

_REMOVED = {"jaxlib.xla_extension": "0.6.1", "jax.lib.xla_extension": "0.8.0"}

# fmt: off
ROWS = [
    Move("jaxlib.xla_extension", "module", removed="0.6.1", internal=True),
    Move("jaxlib.xla_extension.XlaRuntimeError", removed="0.6.1",
         native="jax.errors.JaxRuntimeError"),
    Move("jaxlib.xla_extension.DeviceArray", removed="0.4.14",
         stand_in="compat.legacy.DeviceArray"),
    *(
        row
        for module, removed in _REMOVED.items()
        for row in [
            Move(f"{module}.Device", removed=removed, native="jax.Device"),
            Move(f"{module}.ArrayImpl", added="0.4.7", removed=removed,
                 stand_in="compat.legacy.DeviceArray"),
            Move(f"{module}.PmapFunction", removed=removed,
                 stand_in="compat.legacy.pmap_types.PmapFunction"),
            Move(f"{module}.PyTreeDef", removed="0.3.15", native="jax.tree_util.PyTreeDef"),
            Move(f"{module}.PjitFunction", added="0.4.1", removed=removed,
                 stand_in="compat.legacy.CompiledFunction"),
            Move(f"{module}.CompiledFunction", removed="0.4.14",
                 stand_in="compat.legacy.CompiledFunction"),
            *rows(module + ".{}", "CpuDevice GpuDevice TpuDevice", removed="0.3.15",
                  stand_in="compat.legacy.{}", advice="test `device.platform`"),
            *rows(module + ".{}", "Buffer DeviceArrayBase PyLocalBuffer", removed="0.4.14",
                  stand_in="compat.legacy.DeviceArray"),
        ]
    ),
]
