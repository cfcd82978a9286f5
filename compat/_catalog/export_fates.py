"""What has become of the recorded names that are neither in the catalog nor found elsewhere.

An entry is a bare name, which holds for each module that offered it, or a whole path. A table or a
refusal with a whole path holds even where JAX has a namesake, since that means something else.
"""

# fmt: off
# ruff: noqa: SIM905


def _by_name(groups: dict[str, str]) -> dict[str, str]:
    return {name: key.format(name) for key, names in groups.items() for name in names.split()}


#: The same object, under another name or in a place where the general rule does not look.
MOVED = _by_name({
    "jax.config": "config",
    "jax._src.pjit.jit_p": "pjit_p",
    "jax._src.random.prng.PRNGImpl": "PRNGImpl",
    "jax._src.random.threefry2x32.threefry2x32_p": "threefry2x32_p",
    "jax._src.core.DebugInfo": "JaxprDebugInfo",
    "jax._src.core.Jaxpr": "ClosedJaxpr",
    "jax._src.core.nonempty_axis_env": "nonempty_axis_env_DO_NOT_USE",
    "jax._src.core.unsafe_am_i_under_a_jit": "unsafe_am_i_under_a_jit_DO_NOT_USE",
    "jax._src.core.unsafe_am_i_under_a_vmap": "unsafe_am_i_under_a_vmap_DO_NOT_USE",
    "jax._src.core.unsafe_get_axis_names": "unsafe_get_axis_names_DO_NOT_USE",
    "jax._src.lib.xla_client._xla.{}": "jax_jit pytree",
    "jax.numpy.zeros_like": "zeros_like_array",
    "jax.dtypes.float0": "float0",
    "jax.ShapeDtypeStruct": "OutInfo",
    "collections.abc.Callable": "BatchingRule",
    "functools.partialmethod": "partialmethod",
    "math.prod": "prod",
})

#: The catalog's entry that holds for the name wherever else it was offered.
AS_IN_CATALOG = _by_name({
    "jax.config.FLAGS": "FLAGS",
    "jax.core.{}": "get_aval raise_to_shaped",
    "jax.interpreters.xla.abstractify": "abstractify",
    "jax.interpreters.xla.lower_fun": "lower_fun_initial_style",
    "jax.interpreters.xla.translations": "call_translations",
    "jax.interpreters.batching.not_mapped": "not_mapped",
    "jax.lib.xla_client.ops": "xops",
    "jax.lib.xla_client.{}": "XlaBuilder XlaOp",
    "jax.{}": "tree_multimap custom_ivjp invertible mask shapecheck",
})

#: Rebuilt, as `module:name` in `compat/_jax`. Each also takes the calls of today's namesake.
ADAPTED = _by_name({
    "old_core:{}": """
        CallPrimitive ConcreteArray abstract_unit call_bind call_impl call_p concrete_aval
        custom_vjp_call_jaxpr_p extract_call_jaxpr gensym has_opaque_dtype is_opaque_dtype
        jax.core.call lattice_join make_shaped_array traverse_jaxpr_params unit unitvar
        unmapped_aval xla_call xla_call_p""",
    "old_autodiff:{}": """
        instantiate_zeros_aval jax.interpreters.ad.jvp jax.interpreters.ad.linearize
        jax.interpreters.ad.vjp""",
    "old_helpers:{}": """
        apply_flat_fun apply_flat_fun_nokwargs
        argnums_partial_except as_hashable_function check_valid_jaxtype diff_dim
        flatten_fun_nokwargs2 get_primitive_batcher get_type greater_equal_dim non_negative_dim
        same_shape_sizes split_dict split_merge sum_dim symbolic_equal_one_of_dim
        trace_to_jaxpr_final type_is_device_array zeros_like_float0""",
})

#: Classes that nothing is an instance of, and primitives that no jaxpr holds any more. Testing for
#: one, or giving it a rule, works. Making or binding one raises an error.
EXTINCT = frozenset("""
    AbstractBInt AbstractUnit BInt Bot BoundedAxisSize DBIdx DConcreteArray DShapedArray
    DeletedBuffer InDBIdx IndexedAxisSize Jumble JumbleAxis JumbleTy MapPrimitive MapTrace
    MapTracer OutDBIdx PaddedArray Pile PileAxis PileTy RaggedAxis SPMDBatchTrace
    TranslationContext TranslationRule Unit UnitVar XlaExecutable XlaShape
    broadcast_p full_to_shard_p infeed_p named_call_p outfeed_p random_gamma_grad_p
    shard_to_full_p
""".split())

#: The same, but another primitive does their work, so asking for one gives a warning.
SUPERSEDED = {
    "remat_call_p": "remat_p",
    "select_p": "select_n_p",
}

#: Tables, and functions that filled them, which served only checks, error messages, or features
#: that are refused in any case. What is written there is kept and never read.
INERT = frozenset("""
    custom_resource_typing_rules def_trivial_padding
    multi_host_supported_collectives outfeed_primitives padding_rules raise_to_shaped_mappings
    register_collective_primitive register_initial_style_primitive tracebacks xla_shape_handlers
""".split())

#: Tables that decided results, and that JAX no longer reads. A primitive that is entered in one
#: raises an error when it is bound, and any other key raises at once.
GUARDED = _by_name({
    "register the rule in jax.interpreters.ad.primitive_transposes":
        "jax.interpreters.ad.reducing_transposes",
    "register the rule in jax.interpreters.batching.fancy_primitive_batchers, which gets the axis":
        "axis_substitution_rules jax.interpreters.batching.collective_rules "
        "initial_style_batchers spmd_axis_primitive_batchers spmd_primitive_batchers",
    "use jax.extend.core.create_call_primitive, and keep nothing for each operand in its params":
        "call_param_updaters call_partial_eval_rules call_transpose_param_updaters",
    "make the type a pytree of arrays":
        "custom_eltypes device_put_handlers jaxval_adders jaxval_zeros_likers "
        "local_result_handlers pxla_result_handlers xla_result_handlers",
})

#: The advice for each name that is refused.
REFUSED = _by_name({
    "tracing was rebuilt without levels in JAX 0.4.36, so walk the result of jax.make_jaxpr": """
        AxisEnvFrame DynamicAxisEnv DynamicAxisEnvFrame Sublevel ThreadLocalState TraceStack
        TraceState apply_todos call_bind_with_continuation extend_jaxpr_stack extra_jit_context
        instantiate_const_at map_bind map_bind_with_continuation maybe_new_sublevel new_base_main
        new_sublevel partial_eval_to_jaxpr_dynamic partial_eval_wrapper process_env_traces
        process_env_traces_call process_env_traces_map raise_as_much_as_possible recipe_to_eqn
        stash_axis_env trace_to_subjaxpr trace_to_subjaxpr_dynamic trivial_ctx""",
    "use jax.interpreters.partial_eval.partial_eval_jaxpr_nounits or jax.make_jaxpr": """
        convert_envvars_to_constvars convert_invars_to_constvars count_outputs partial_eval_jaxpr
        partial_eval_jaxpr_custom_rule_not_implemented""",
    "use jax.jvp, jax.vjp, jax.linear_transpose or jax.checkpoint": """
        ClosedCallPrimitive CustomJVPException backward_pass_internal closed_backward_pass
        custom_remat defbilinear_broadcasting enable_custom_vjp_by_custom_transpose f_jvp_traceable
        ignore_consts jvp_subtrace jvp_subtrace_aux jvpfun map_transpose nonzero_outputs
        nonzero_tangent_outputs recast_to_float0 remat_call remat_transpose replace_float0s
        traceable unpair_pval zeros_like_impl""",
    "use jax.vmap": """
        Zeros jax.interpreters.batching.batch batch_subtrace_instantiate batchfun
        flatten_fun_for_vmap vtile zeros_like_batched""",
    "primitives no longer declare axis names, so build it from the collectives of jax.lax": """
        AxisPrimitive DuplicateAxisNameError NameGatheringSubst axis_groups axis_read
        canonicalize_named_shape do_subst_axis_names_jaxpr extend_axis_env jaxpr_collectives
        join_named_shapes maybe_extend_axis_env subst_axis_names subst_axis_names_eqn
        subst_axis_names_jaxpr subst_axis_names_var used_axis_names used_axis_names_jaxpr""",
    "dynamic shapes are gone, so pad to a fixed shape, or use jax.export.symbolic_shape": """
        BIntDimensionHandler DimensionHandler DimensionHandlerTracer call_padding_rule diff_shape
        dilate_shape greater_equal_shape infer_lambda_input_type is_special_dim_size jumble_axis
        make_bint pad_jaxpr pile_axis stride_shape substitute_vars_in_output_ty sum_shapes
        trace_to_jaxpr_dynamic2 trace_to_jaxpr_final2 trace_to_subjaxpr_dynamic2
        trace_to_subjaxpr_dynamic2_memoized trace_to_subjaxpr_nounits_dyn""",
    "use jax.dtypes.issubdtype(dtype, jax.dtypes.extended)": """
        aval_eltype aval_has_custom_eltype eltype has_custom_eltype is_custom_eltype""",
    "XLA operations can no longer be built from Python: use jax.interpreters.mlir.lower_fun": """
        add_jaxvals_translation_rule aval_to_xla_shapes constant dtype_to_etype
        dtype_to_primitive_type flatten_shape make_computation_builder make_op_metadata
        normalize_to_xla_dtypes parameter primitive_computation primitive_subcomputation
        set_sharding_proto set_up_aliases sharding_to_proto standard_translate tuple_sharding_proto
        with_sharding with_sharding_proto xla_computation_to_mhlo_module
        xla_computation_to_mlir_module xla_destructure xla_fallback_lowering
        zeros_like_translation_rule jax.interpreters.xla.AxisEnv
        jax.interpreters.xla.jaxpr_subcomp
        jax.lib.xla_bridge.register_constant_handler jax.lib.xla_bridge.set_sharding""",
    "write the rule in JAX for jax.interpreters.mlir.lower_fun, or use jax.ffi": """
        ReplicaAxisContext cache_lowering compare_mhlo convert_mhlo dense_bool_array
        dense_bool_elements dummy_token dummy_token_type flatten_lowering_ir_args max_mhlo
        ir_constants merge_mhlo_modules min_mhlo wrap_singleton_ir_values wrap_with_full_to_shard_op
        wrap_with_shard_to_full_op zeros_like_lowering cuda_prng cusolver pocketfft rocsolver""",
    "pmap and pjit were rebuilt on jax.jit and jax.shard_map, so use those and jax.sharding": """
        AUTO EmapInfo InputsHandlerMode ParallelCallableInfo PartitionInfo PmapComputation
        PmapExecutable ReplicaInfo ShardInfo TileManual TileVectorize UnloadedPmapExecutable
        check_multihost_collective_allowlist eqn_replicas execute_replicated find_partitions
        find_replicas get_global_aval get_local_aval get_num_partitions
        initial_style_primitive_replicas jaxpr_has_pmap jaxpr_replicas lower_mesh_computation
        lower_parallel_callable mesh_callable new_mesh_sharding_specs parallel_callable
        partitioned_sharding_spec pmap_lib reconcile_num_partitions resource_typecheck sda
        jax.interpreters.pxla.shard_aval jax.interpreters.pxla.shard_aval_handlers
        sharding_spec_sharding_proto show_axes stage_parallel_callable vtile_by_mesh vtile_manual
        xla_pmap xla_pmap_impl xla_pmap_impl_lazy""",
    "use jax.device_put, or jax.make_array_from_single_device_arrays": """
        arg_spec array_result_handler aval_to_result_handler avals_to_results_handler deleted_buffer
        device_put local_aval_to_result_handler local_avals_to_results_handler make_device_array
        device_array prefetch replicate sda_array_result_handler shard_arg""",
    "use jax.jit(f).lower(*args).compile(), jax.devices and jax.extend.backend": """
        add_clear_backends_callback backend_compile check_backend_params register_backend
        tpu_client""",
    "outfeed and its tokens are gone, so use jax.experimental.io_callback": """
        apply_outfeed_rewriter can_execute_with_token jaxpr_uses_outfeed ordered_effects
        outfeed_rewriter primitive_uses_outfeed token""",
    "use str or pretty_print of the jaxpr, and jax.extend.core.check_jaxpr": """
        PrettyPrint check_call check_map pp pp_eqn_compact str_eqn_compact typecheck_assert vcat""",
    "pass no debug information, or what jax.api_util.debug_info makes": """
        arg_info_all arg_info_flattened arg_info_pytree debug_info_final flattened_fun_in_tree
        result_info sig_info""",
    "use jax.config": "config_debug_infs config_debug_nans config_thread_local_state flags",
    "use jax.dtypes or NumPy": """
        dtype dtype_real is_python_scalar issubsctype python_scalar_dtypes scalar_type
        supported_numpy_dtypes""",
    "use jax.__version_info__": "jaxlib_version xla_extension_version",
    "test the variable with isinstance(var, jax.extend.core.DropVar)": "dropvar",
    "use functools.partial, or static_argnums": """
        WrapHashably annotate hashable_partial wrap_hashably""",
    "use the function of jax.lax that does this": """
        all_gather_done all_gather_invariant scan_bind""",
    "it served only that module's own code": """
        MYPY SimplifiedTraceback WeakRefList WrapperForWeakRef assert_unreachable bot copy item
        jaxpr_literals raise_not_implemented t""",
})
