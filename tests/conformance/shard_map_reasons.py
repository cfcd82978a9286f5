"""Why methods of shard_map_test.py fail, at JAX 0.4.30 and 0.5.3."""

from .reasons import deliberate, gap, internal

FAILURES = (
    deliberate(
        text="expects the error of a limit in that release; compat gives the gradient",
        methods="*.test_custom_vjp_replication_error_message_hint",
        shows="Exception not raised",
        jax=">=0.6",
        release="0.4.30",
    ),
    gap(
        text="calls get_replication, which compat refuses: it knows that only after tracing",
        methods="*.test_get_check_rep",
        shows="get_replication was removed",
    ),
    internal(
        text="reads the parameters or the primitives of shard_map's jaxpr, which have other names",
        methods="*.test_vmap_spmd_axis_name *.test_vmap_spmd_axis_name_pair "
        "*.test_rewrite_binops *.test_rewrite_scan",
        shows="'in_names' not found|pvary|psum_invariant",
        jax=">=0.6",
    ),
    internal(
        text="counts the equations of a gradient's jaxpr, where compat has a jit around the map",
        methods="*.test_transpose_identity *.test_fanout_specs_transpose_to_psum "
        "*.test_fanin_psum_transposes_to_fanout *.test_psum_with_implicit_fanout_self_transposes",
        shows="has length of 1|- shard_map|not enough values to unpack",
        jax=">=0.6",
    ),
    internal(
        text="counts the equations of a gradient's jaxpr, which today's JAX splits otherwise",
        methods="*.test_res_forwarding_optimization *.test_res_forwarding_optimization_complex",
        shows="values to unpack|has length of",
        jax=">=0.6",
    ),
    internal(
        text="looks for annotations as the compiler used to print them",
        methods="*.test_sharding_metadata_in_hlo_attrs *.test_partial_auto_propagate_through "
        "*.test_grad_shmap_residuals_axis_names_in_mesh_order",
        shows="not found in",
        jax=">=0.6",
    ),
    internal(
        text="looks for annotations as the compiler used to print them",
        methods="*.test_partial_auto",
        shows="not found in",
        jax=">=0.6",
        release="0.4.30",
    ),
    internal(
        text="reads a mesh's private _axis_types_dict",
        methods="*.test_partial_auto *.test_partial_auto_explicit*",
        shows="_axis_types_dict",
        release="0.5.3",
    ),
    internal(
        text="counts the misses of JAX's private caches",
        methods="*.test_different_devices_shmap_abstract_mesh_cache_hit",
        shows="no public count",
    ),
)
