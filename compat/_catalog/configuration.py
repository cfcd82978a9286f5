"""The config module, its removed options, and the set-up of remote TPUs."""

from .removal import Removal, each

# fmt: off
_CONFIG = "compat.legacy.config"

ENTRIES = [
    Removal("jax.config", "module", removed="0.4.25", advice="write `from jax import config`"),
    Removal("jax.config.config", removed="0.4.25", native="jax.config"),
    *each("{}.FLAGS", "jax.config jax.config.config", removed="0.4.16",
        stand_in="compat.legacy.FLAGS", advice="use jax.config.update and jax.config.read"),
    *each("jax.config.{}", "enable_omnistaging omnistaging_enabled",
        removed="0.4.1", stand_in="compat.legacy.{}",
        advice="delete it: omnistaging is always on"),
    Removal("jax._src.config.enable_memories", added="0.4.19", removed="0.5.3",
        stand_in="compat.legacy.enable_memories", advice="delete it: memory kinds are always on"),
    Removal("jax.config.disable_omnistaging", removed="0.2.12", restored=False,
        advice="omnistaging is always on: compute shapes with NumPy, not with jax.numpy"),

    Removal("jax_array", "option", "0.3.14", "0.4.14", stand_in=_CONFIG,
        advice="delete it: every array is a jax.Array"),
    Removal("jax_parallel_functions_output_gda", "option", "0.2.27", "0.4.7", stand_in=_CONFIG,
        advice="delete it, and use the results as the jax.Arrays that they are"),
    *(
        Removal(name, "option", added, removed, stand_in=_CONFIG,
        advice="delete it: it has no effect")
        for name, added, removed in [
            ("experimental_xmap_spmd_lowering", "0.2.18", "0.4.31"),
            ("experimental_xmap_spmd_lowering_manual", "0.3.0", "0.4.31"),
            ("experimental_xmap_ensure_fixed_sharding", "0.2.18", "0.4.31"),
            ("jax_spmd_mode", "0.3.24", "0.6.1"),
            ("jax_omnistaging", None, "0.3.17"),
            ("experimental_cpp_jit", None, "0.4.30"),
            ("experimental_cpp_pmap", None, "0.4.30"),
            ("jax_coordination_service", None, "0.4.30"),
            ("jax_experimental_name_stack", None, "0.4.30"),
            ("jax_experimental_subjaxpr_lowering_cache", None, "0.4.30"),
            ("jax_unique_mhlo_module_names", None, "0.4.30"),
            ("jax_jit_pjit_api_merge", "0.4.2", "0.4.30"),
            ("jax_host_callback_inline", None, "0.4.35"),
            ("jax_host_callback_outfeed", None, "0.4.35"),
            ("jax_host_callback_legacy", None, "0.4.35"),
            ("jax_host_callback_max_queue_byte_size", None, "0.4.35"),
            ("jax_enable_memories", None, "0.5.3"),
            ("jax_eager_pmap", None, "0.6.2"),
            ("jax_remat_opt_barrier", None, "0.6.2"),
            ("jax_enable_empty_arrays", "0.5.3", "0.7.1"),
            ("jax_cpu_enable_gloo_collectives", None, "0.8.3"),
            ("jax_pmap_no_rank_reduction", None, "0.9.2"),
            ("jax_pmap_shmap_merge", None, "0.10.0"),
        ]
    ),
    *(
        Removal(name, "option", removed=removed, restored=False, advice=advice)
        for name, removed, advice in [
            ("jax_host_callback_ad_transforms", "0.4.30", "tap cotangents in a jax.custom_vjp"),
            ("jax_dynamic_shapes", "0.8.3", "pad to a fixed shape"),
            ("jax_default_dtype_bits", "0.10.2", "give each array its dtype"),
        ]
    ),
    Removal("jax.tools.colab_tpu", "module", "0.2.8", "0.4.7"),
    Removal("jax.tools.colab_tpu.setup_tpu", added="0.2.8", removed="0.4.7",
        stand_in="compat.legacy.setup_tpu", replaces=True,
        advice="delete it: JAX finds the local devices"),
]
