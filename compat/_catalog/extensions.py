"""The parts of JAX that old Flax, Haiku, Chex and Orbax, and custom primitives, were built on."""

from .removal import Removal, each, keywords

# fmt: off
_XLA = "jax.interpreters.xla"
_CLIENT = "jax.lib.xla_client"
_LEVELS = "tracing was rebuilt without levels; compare jax.extend.core.get_opaque_trace_state()"
_EXPLICIT = "compat.legacy.explicit_sharding"
_SHARD = "jax.experimental.shard"
_ALIKE = "jax.experimental.shard_alike"
_LOWERING = "use jax.interpreters.mlir.register_lowering"

ENTRIES = [
    *(
        entry
        for removed, names in [
            ("0.10.0", "TraceTag set_current_trace take_current_trace"),
            ("0.11.0", "find_top_trace get_opaque_trace_state"),
        ]
        for entry in each("jax.core.{}", names, removed=removed, internal=True,
                        advice="use jax.extend.core.{}")
    ),
    *each("jax.core.{}", "MainTrace cur_sublevel thread_local_state",
        removed="0.4.36", stand_in="compat.legacy.tracing.{}", advice=_LEVELS),
    Removal("jax.interpreters.partial_eval.trace_to_jaxpr", removed="0.4.36",
        stand_in="compat.legacy.tracing.trace_to_jaxpr", advice="use jax.make_jaxpr"),
    *each("jax.{}.pjit.pjit_p", "experimental _src", removed="0.7.0", internal=True,
        advice="use jax.extend.core.primitives.jit_p"),

    Removal("jax.tree_util.register_keypaths", added="0.3.1", removed="0.4.24", internal=True,
        advice="use jax.tree_util.register_pytree_with_keys"),
    Removal("jax.tree_util.AttributeKeyPathEntry", added="0.3.1", removed="0.4.24",
        native="jax.tree_util.GetAttrKey"),
    Removal("jax.tree_util.GetitemKeyPathEntry", added="0.3.1", removed="0.4.24",
        native="jax.tree_util.DictKey"),
    *each("jax.config.define_{}_state", "bool enum", added="0.2.11", removed="0.4.25",
        internal=True, advice="keep your own options outside jax.config"),

    # Editors offered these paths for public functions, which have since moved to other files.
    *each("jax._src.{}", "numpy.lax_numpy lax.lax", kind="module", internal=True,
        advice="import the name from its public module"),
    Removal("jax._src.numpy.lax_numpy._ScalarMeta", removed="0.5.1", internal=True,
        advice="use type(jax.numpy.float32)"),
    Removal("jax.numpy._ScalarMeta", removed="0.3.5", internal=True,
        advice="use type(jax.numpy.float32)"),
    Removal("jax._src.tree_util._registry", removed="0.12.2", internal=True,
        advice="use jax.tree_util.is_tree_node"),
    *keywords("jax", "jit", "abstracted_axes", removed="0.8.2", deletable=True,
        advice="delete it; each shape is compiled for itself"),
    Removal("jax.lib.xla_bridge._backends", removed="0.4.38", internal=True,
        advice="set XLA_FLAGS before anything else runs"),
    Removal(f"{_CLIENT}._local_backends", removed="0.2.13", internal=True,
        advice="set XLA_FLAGS before anything else runs"),
    Removal(f"{_CLIENT}.get_local_backend", removed="0.2.17",
        native="jax.extend.backend.get_backend"),
    Removal("jax.experimental.layout.DeviceLocalLayout", added="0.4.27", removed="0.7.0",
        internal=True, advice="it is called Layout now, and the old Layout is called Format"),
    Removal("jax.sharding.use_mesh", added="0.5.0", removed="0.7.1",
        stand_in=f"{_EXPLICIT}.use_mesh", advice="use jax.set_mesh"),
    Removal(_SHARD, "module", "0.5.1", "0.7.0", stand_in=_EXPLICIT),
    *each(_SHARD + ".{}", "reshard auto_axes explicit_axes", added="0.5.1", removed="0.7.0",
        stand_in=_EXPLICIT + ".{}", advice="use jax.sharding.{}"),
    Removal(_ALIKE, "module", "0.4.24", "0.11.2", stand_in="compat.legacy.shard_alike"),
    Removal(f"{_ALIKE}.shard_alike", added="0.4.24", removed="0.11.2",
        stand_in="compat.legacy.shard_alike.shard_alike",
        advice="give both values one jax.lax.with_sharding_constraint"),
    *each("jax.interpreters.pxla.{}", "are_op_shardings_equal is_op_sharding_replicated",
        added="0.3.16", removed="0.7.2", stand_in="compat.legacy.op_shardings.{}",
        advice="use a Sharding's is_equivalent_to and is_fully_replicated"),
    Removal("jax.interpreters.pxla.array_mapping_to_axis_resources", added="0.2.26",
        removed="0.11.0",
        stand_in="compat.legacy.sharding_specs.array_mapping_to_axis_resources"),

    *(
        entry
        for removed, names in [
            ("0.2.24", "translations_with_avals initial_style_translations parallel_translations"),
            ("0.4.4", "lower_fun"),
            ("0.4.29", "translations backend_specific_translations register_translation"),
        ]
        for entry in each(_XLA + ".{}", names, removed=removed, advice=_LOWERING,
                        stand_in="compat.legacy.translation_rules.{}")
    ),
    *each(_CLIENT + ".{}", "ops XlaBuilder XlaOp", removed="0.6.0", advice=_LOWERING,
        stand_in="compat.legacy.translation_rules.{}"),
    Removal(f"{_CLIENT}.register_cpu_custom_call_target", removed="0.4.14", advice="use jax.ffi",
        stand_in="compat.legacy.translation_rules.register_cpu_custom_call_target"),
]
