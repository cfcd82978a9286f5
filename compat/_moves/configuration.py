"""The config module, its removed options, and the set-up of remote TPUs."""

from .move import Move, rows

# fmt: off
_CONFIG = "compat.legacy.config"

ROWS = [
    Move("jax.config", "module", removed="0.4.25", advice="write `from jax import config`"),
    Move("jax.config.config", removed="0.4.25", native="jax.config"),
    *rows("{}.FLAGS", "jax.config jax.config.config", removed="0.4.16",
          stand_in=f"{_CONFIG}.FLAGS", advice="use jax.config.update and jax.config.read"),
    *rows("jax.config.{}", "enable_omnistaging omnistaging_enabled",
          removed="0.4.1", stand_in=_CONFIG + ".{}", advice="delete it: omnistaging is always on"),
    Move("jax.config.disable_omnistaging", removed="0.2.12", revived=False,
         advice="omnistaging is always on: compute shapes with NumPy, not with jax.numpy"),

    Move("jax_array", "option", "0.3.14", "0.4.14", stand_in=_CONFIG,
         advice="delete it: every array is a jax.Array"),
    Move("jax_parallel_functions_output_gda", "option", "0.2.27", "0.4.7", stand_in=_CONFIG,
         advice="delete it, and use the results as the jax.Arrays that they are"),
    *(
        Move(name, "option", added, removed, stand_in=_CONFIG, advice="delete it: it has no effect")
        for name, added, removed in [
            ("experimental_xmap_spmd_lowering", "0.2.18", "0.4.31"),
            ("experimental_xmap_spmd_lowering_manual", "0.3.0", "0.4.31"),
            ("experimental_xmap_ensure_fixed_sharding", "0.2.18", "0.4.31"),
            ("jax_spmd_mode", "0.3.24", "0.6.1"),
        ]
    ),
    Move("jax.tools.colab_tpu", "module", "0.2.8", "0.4.7"),
    Move("jax.tools.colab_tpu.setup_tpu", added="0.2.8", removed="0.4.7",
         stand_in="compat.legacy.setup_tpu", replaces=True,
         advice="delete it: JAX finds the local devices"),
]
