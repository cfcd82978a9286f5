"""The methods of JAX 0.4.30 and 0.5.3 that fail, by file. Those of shard_map are listed apart."""

from . import causes

PJIT = (
    causes.MOVED(
        methods="""
            *.test_xla_arr_sharding_mismatch *.test_in_axis_resources_mismatch_error
            *.test_array_device_assignment_mismatch_with_mesh *.test_array_lower_compile
            *.test_mixed_inputs *.test_pjit_uncommitted_array_and_committed_array
            *.test_pjit_committed_array_different_devices
            *.test_pjit_committed_array_different_devices_variadic_args
            *.test_pjit_pytree_inp_device_assignment_mismatch
        """
    ),
    causes.NOW_WORKS(
        methods="""
            *.test_pjit_uncommitted_array_multi_devices
            *.test_pjit_mesh_with_device_or_backend_error *.test_pmap_in_axis_resources_error
            *.testConstraintShardsXMapAxis
        """
    ),
    causes.MEMORY_MOVE(
        methods="*.test_device_put_memory_kind_not_tpu_gpu", release="0.4.30", jax="<0.5"
    ),
    causes.PMAP_PLACEMENT(methods="*.test_pmap_sharding_input_to_pjit_single_device"),
    causes.DONATED(methods="*.testBufferDonationNotDonated", jax=">=0.5"),
    causes.AUTO_IN_JIT(
        methods="""
            *.test_pjit_arr_auto_sharding_array *.test_jit_arr_partial_auto_sharding_array
            *.test_jit_different_mesh_in_auto *.test_fully_automatic_sharding
        """
    ),
    causes.OPEN_OUTPUT(
        methods="""
            *.testBufferDonationMixedConstrainedness *.test_jit_out_shardings_unconstrained
        """
    ),
    causes.STATIC_BOTH_WAYS(methods="*.test_pjit_with_mismatched_static_argnames"),
    causes.NESTED_MESH(methods="*.testNestedDifferentResources", release="0.5.3"),
    causes.OUTFEED(methods="*.testOutfeed", jax=">=0.5"),
    causes.SAME_OBJECT(methods="*.test_wsc_eager_no_resharding", jax=">=0.5"),
    causes.EXPLICIT_ERRORS(
        methods="""
            *.test_fully_replicated_array_mul *.test_dot_general_error
            *.test_dot_general_batch_error *.test_intermediate_einsum_conflict_error
            *.test_wsc_error *.test_auto_axes_computation_follows_data_error
        """
    ),
    causes.EXPLICIT_RULES(
        methods="""
            *.test_reshape_split_merge_one_axis *.test_auto_user *.test_out_sharding_mix_axis_types
            *.test_scan_unroll *.test_set_mesh
        """
    ),
    causes.KEY_SPEC(methods="*.test_partial_sharded_prng_key_inp", jax=">=0.5"),
    causes.ABSTRACT_COMPILE(methods="*.test_abstract_mesh_lower"),
    causes.COMPILER_TEXT(
        methods="""
            *.test_jit_nested_xmap_lower_arg_info *.test_basic_mul *.test_dot_general
            *.test_reduce_sum *.test_reduce_max *.test_broadcast_in_dim *.test_integer_pow
            *.test_sin_unop *.test_lax_transpose_rule *.test_einsum_with_out_sharding
            *.test_einsum_inverse *.test_reshape *.test_reshape_split_merge_one_axis *.test_select
            *.test_slice *.test_squeeze *.test_pad *.test_concatenate *.test_argminmax *.test_split
            *.test_auto_gather_out_sharding *.test_reshard_error
        """
    ),
    causes.COMPILER_TEXT(
        methods="""
            *.testShardingConstraintStablehlo
            *.testShardingConstraintPyTreeWithUnconstrainedDimsWithJit
            *.testShardingConstraintPyTreeVmapWithUnconstrainedDims
            *.test_jit_nested_xmap_lower_result_info *.test_prng_sharding_propagation
            *.test_prng_sharding_propagation_with_nested_jit
        """,
        jax=">=0.5",
    ),
    causes.JAXPR(
        methods="""
            *.testVMapShardingConstraint *.testVMapShardingConstraintWithSpmdAxis
            *.testShardingInXMap *.test_pretty_print_with_closure *.test_pjit_inline
            *.test_pretty_print_pjit_id *.test_pretty_print_with_constant_pjit_arg
            *.test_pretty_print_with_aliased_args *.test_pretty_print_with_literal_outvar
            *.test_dot_general_out_sharding *.test_shmap_close_over_partial_auto
        """
    ),
    causes.JAXPR(
        methods="""
            *.test_pretty_print *.test_pretty_print_with_name_clash
            *.test_wsc_vmap_unconstrained_spmd_axis_name
        """,
        jax=">=0.5",
    ),
    causes.CACHES(
        methods="""
            *.testAutodiffCache *.test_pjit_single_device_sharding_add
            *.test_pjit_single_device_sharding_cache *.test_single_device_pjit_cpp_dispatch
            *.test_single_device_add_single_compile *.test_pjit_with_static_argnames_cpp_dispatch
            *.test_pjit_different_default_device *.test_pjit_function_cache_cpp
            *.test_pjit_no_global_cache_hit_axis_resources *.test_pjit_out_sharding_preserved
            *.test_cache_hit_pjit_lower_with_cpp_cache_miss *.test_jit_mul_sum_sharding_preserved
            *.test_jit_submhlo_cached *.test_jaxpr_as_fun_fast_path *.test_mpmd_device_put_fast_path
            *.test_cache_miss_explanations_sharding_mismatch
            *.test_different_devices_wsc_abstract_mesh_cache_hit
            *.test_global_jit_cpp_cache_hit_out_shardings
            *.test_compilation_cache_miss_when_devices_change
        """
    ),
    causes.CACHES(
        methods="""
            *.test_pjit_different_device_recompilation *.test_pjit_kwargs
            *.test_pjit_with_device_arg
        """,
        release="0.4.30",
    ),
    causes.CACHES(
        methods="*.test_lowering_cache_hit_different_devices", release="0.4.30", jax=">=0.5"
    ),
    causes.DEVICE_LIST(methods="*.test_jit_lower_shape_dtype_struct_sharding_none", jax=">=0.5"),
    causes.PRIVATE_NAME(
        methods="""
            *.test_pjit_keep_unused_true *.test_pjit_keep_unused_default_false
            *.test_mesh_cast_reshard_error *.test_mesh_cast_explicit_data_movement_error
            *.test_shard_map_full_manual *.test_shard_map_dot *.test_full_user_to_full_auto
            *.test_full_auto_to_full_user *.test_full_user_to_auto_user_mix
            *.test_user_auto_mix_error *.test_return_output_different_context
            *.test_inputs_different_context *.test_output_different_context_error
            *.test_where_with_prng_sharded_inp *.test_auto_axes_numpy_array
            *.test_bitcast_convert_type *.test_array_sharding_repr_with_priority
            *.test_dimension_sharding_repr
        """
    ),
    causes.PRIVATE_NAME(
        methods="""
            *.testMeshHashRace *.testShardingConstraintWithArrayOpSharding
            *.test_device_put_memory_kind_not_tpu_gpu
        """,
        jax=">=0.5",
    ),
    causes.PRIVATE_NAME(methods="*.test_get_partition_spec", release="0.4.30"),
    causes.PRIVATE_NAME(
        methods="*.test_hlo_sharding_iota_tile_error", release="0.4.30", jax=">=0.5"
    ),
    causes.PRIVATE_CHANGED(
        methods="""
            *.test_convert_element_type_sharding *.test_array_sharding_repr_with_logical_ids
        """
    ),
    causes.PRIVATE_CHANGED(methods="*.testOpShardingRoundTrip", jax=">=0.5"),
    causes.PRIVATE_CHANGED(
        methods="*.testRepeatedInResources *.testRepeatedOutResources", release="0.5.3"
    ),
)

PMAP = (
    causes.NO_WARNING(methods="*.testJitOfPmapWarningMessage", jax=">=0.5"),
    causes.PMAP_PLACEMENT(methods="*.test_pmap_replicated_copy", jax=">=0.5"),
    causes.ROW_COPY(methods="*.testDeviceBufferToArray", jax=">=0.5"),
    causes.PMAP_SHARDING(methods="*.testPartiallyMapped *.testArrays *.testShardArgs", jax=">=0.5"),
    causes.SPEC_CLASS(methods="*.testShardArgs", release="0.4.30", jax="<0.5"),
    causes.RANK_OPTION(methods="*.test_pmap_array_in_axes_out_axes", release="0.4.30", jax="<0.5"),
    causes.COMPILER_TEXT(
        methods="""
            *.testLowerHasReplicaAttributes *.testJitOfPmapLowerHasReplicaAttributes
            *.test_pmap_lower_arg_info *.test_pmap_lower_result_info
        """,
        jax=">=0.5",
    ),
    causes.JAXPR(methods="*.test_remat_of_pmap_policy", jax=">=0.5"),
    causes.CACHES(methods="*.test_cache_hits_across_threads"),
    causes.CACHES(methods="*.test_cache_uses_jax_key", jax=">=0.5"),
    causes.DEVICE_LIST(methods="*.testPmapConstantDevices", jax=">=0.5"),
    causes.PRIVATE_NAME(
        methods="""
            *.testAxisGroups *.testShardArgs *.test_pmap_input_array_output_array
            *.test_pmap_double_input_array_output_array *.test_pmap_array_in_axes_out_axes
            *.test_pmap_array_sharding_mismatch *.test_pmap_array_devices_mismatch
            *.test_same_out_sharding_id *.test_array_with_pmap_sharding_copy_without_round_trip
        """,
        jax=">=0.5",
    ),
    causes.PRIVATE_NAME(
        methods="""
            *.test_jit_lower_compile_with_compiler_options_invalid
            *.test_jit_lower_compile_with_compiler_options_multiple
        """,
        release="0.4.30",
        jax=">=0.5",
    ),
    causes.PRIVATE_CHANGED(methods="*.test_axis_env_length", jax=">=0.5"),
)

ARRAY = (
    causes.SPEC_OF_NONE(
        methods="*.test_is_fully_replicated_named_sharding", release="0.4.30", jax=">=0.5"
    ),
    causes.PRINTING(methods="*.test_mesh_repr", jax=">=0.5"),
    causes.PRINTING(methods="*.test_mesh_str", release="0.4.30", jax=">=0.5"),
    causes.CACHES(methods="*.test_pmap_sharding_hash_eq", jax=">=0.5"),
    causes.DEVICE_LIST(methods="*.test_default_pmap_sharding_with_devices", jax=">=0.5"),
    causes.PRIVATE_NAME(
        methods="*.test_make_mesh_axis_types *.test_long_axis_names *.test_unconstrained"
    ),
    causes.PRIVATE_NAME(
        methods="""
            *.test_jax_array_value *.test_jnp_array *.test_zeros_like
            *.test_array_fully_replicated_shard *.test_positional_sharding_from_op_sharding
            *.test_is_fully_replicated_named_sharding *.test_default_pmap_sharding
        """,
        jax=">=0.5",
    ),
    causes.PRIVATE_NAME(methods="*.test_array_not_hashable", release="0.4.30"),
    causes.PRIVATE_NAME(methods="*.test_is_compatible_error", release="0.4.30", jax=">=0.5"),
)

MULTI_DEVICE = (
    causes.FULL_LIKE(methods="*.test_lax_full_like_single_device", jax=">=0.5"),
    causes.CACHES(methods="*.test_primitive_compilation_cache"),
)

MESH_UTILS = (
    causes.MESH_HELPERS(methods="*.test_bounds_from_last_device"),
    causes.MESH_HELPERS(
        methods="""
            *.test_get_physical_tpu_mesh *.test_create_device_mesh_for_nd_torus
            *.test_create_device_mesh_for_nd_torus_split_axes_backward_compatible
            *.test_create_device_mesh_for_nd_torus_split_axes_can_handle_axes_split
            *.test_create_contiguous_submeshes_for_tpu_v4
            *.test_create_contiguous_submeshes_for_tpu_v4_leading_1_dims
            *.test_create_contiguous_submeshes_errors *.test_get_prime_factors
            *.test_enumerate_feasible_axis_assignments *.test_generate_logical_mesh
            *.test_prefer_assignment_whole_axis_size *.test_prefer_assignment_more_whole_axes
            *.test_prefer_assignment_avoid_already_assigned
        """,
        release="0.4.30",
    ),
)

SHARD_ALIKE = (causes.CACHES(methods="*.test_shard_input_as_output"),)

LAYOUT = (
    causes.LAYOUT_NAMES(
        methods="""
            *.test_auto_layout *.test_default_layout *.test_in_layouts_out_layouts
            *.test_sharding_and_layouts *.test_dce_in_layouts *.test_no_error_dced_args
            *.test_device_put_concrete_layout *.test_layout_on_sds *.test_make_array_from_callback
            *.test_wsc_concrete_layout *.test_wsc_bfloat16_concrete_layout
            *.test_device_put_user_concrete_layout
            *.test_device_put_user_concrete_layout_multi_device *.test_concrete_layout_jit
            *.test_concrete_layout_in_shardings *.test_cpp_layout_cache_miss
            *.test_layout_donation_with_default_layout
        """
    ),
)

MEMORIES = (
    causes.MEMORY_KIND(
        methods="""
            *.test_canonicalize_memory_kind *.test_sharding_eq *.test_sharding_equivalent
            *.test_default_memory_kind
        """,
        jax=">=0.5",
    ),
)

XMAP = (
    causes.MOVED(methods="*.test_xmap_array_sharding_mismatch"),
    causes.UNDEFINED_NAME(methods="*.testUndefinedAxisInAxisResources"),
    causes.NOT_DONATED(methods="*.testBufferDonationNamedShape"),
    causes.COMPILER_TEXT(
        methods="*.testNestedMesh *.testLowerPartitionsAttribute *.testNestedMeshSPMD"
    ),
    causes.OWN_PRIMITIVE(
        methods="""
            XMapTest.testConstantsInLowering XMapTestSPMD.testConstantsInLowering
            XMapTestManualSPMD.testConstantsInLowering
        """
    ),
    causes.OWN_PRIMITIVE(methods="*.testNestedMap", jax=">=0.5"),
    causes.PRIVATE_CHANGED(methods="*.testVarianceScaling", release="0.4.30", jax="<0.5"),
)

DEVICE = (causes.PRINTING(methods="*.test_str"),)

CUSTOM_PARTITIONING_SHARDING_RULE = (
    causes.RULE_HELPER(
        methods="""
            *.test_conversion_factor_has_two_sizes *.test_conversion_compound_then_individual
            *.test_conversion_elementwise_rule_scalar_instance
            *.test_conversion_elementwise_rule_2D_instance
            *.test_conversion_vector_scalar_add_2D_instance *.test_conversion_reshape_rule
            *.test_conversion_contracting_dim_matmul *.test_conversion_multiple_batching_groups
        """
    ),
)

BY_SUITE = {
    "pjit": PJIT,
    "pmap": PMAP,
    "array": ARRAY,
    "multi_device": MULTI_DEVICE,
    "mesh_utils": MESH_UTILS,
    "shard_alike": SHARD_ALIKE,
    "layout": LAYOUT,
    "memories": MEMORIES,
    "xmap": XMAP,
    "device": DEVICE,
    "custom_partitioning_sharding_rule": CUSTOM_PARTITIONING_SHARDING_RULE,
}
