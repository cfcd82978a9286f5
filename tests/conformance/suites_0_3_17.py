"""The test files of JAX 0.3.17, with a reason for each method that fails or is left out."""

from functools import partial

from .reasons import Reason, deliberate, gap, internal
from .suite import Suite

_MOVED = partial(
    deliberate,
    text="expects an error for an input that is sharded otherwise or is on other devices; "
    "compat moves it",
    shows="ValueError not raised",
)
_HLO_TEXT = partial(
    internal,
    text="looks for sharding annotations as the compiler used to print them",
    shows=r"sharding=\{devices=|unspecified_dims=|assertIsNot\(match",
)
_HELPER = partial(internal, text="tests one of JAX's own helpers for shardings, and not pjit")

XMAP = Suite(
    "xmap",
    "0.3.17",
    size=106,
    failures=(
        deliberate(
            text="expects second-order reverse gradients to be wrong; compat's are right",
            methods="XMapTest.testAutodiffBroadcast",
            shows="AssertionError not raised",
        ),
        _MOVED(methods="*.test_xmap_gda_sharding_mismatch *.test_xmap_array_sharding_mismatch"),
        gap(
            text="expects a donated input to be deleted though no result has its global shape; "
            "today's jit leaves it alive",
            methods="XMapTest.testBufferDonationNamedShape",
            shows="assertDeleted",
        ),
        _HLO_TEXT(methods="*.testNestedMesh *.testNestedMeshSPMD"),
        internal(
            text="defines a primitive through batching.axis_primitive_batchers, which JAX no "
            "longer consults",
            methods="XMapTest.testNestedMap",
            shows="unexpected keyword argument 'axis_name'",
            jax=">=0.8",
        ),
        internal(
            text="gives a NamedShape to JAX's private _compute_fans",
            methods="NamedNNTest.testVarianceScaling",
            shows="in _compute_fans",
            jax="<0.8",
        ),
    ),
)

PMAP = Suite(
    "pmap",
    "0.3.17",
    size=179,
    failures=(
        deliberate(
            text="expects a warning that jit around pmap is slow",
            methods="*.testJitOfPmapWarningMessage",
            shows="0 not greater than or equal to 1",
            jax=">=0.8",
        ),
        gap(
            text="expects a copy of a row to stay on the row's device; it is on the default one",
            methods="*.testDeviceBufferToArray",
            shows=r"buf\.device\(\), copy\.device\(\)",
            jax=">=0.8",
        ),
        gap(
            text="meets a later change in the pmap that this JAX still has: no MHLO, another error "
            "for a deleted result, one more compilation",
            methods="""
                *.testLowerAsText *.testLowerCompilerIR *.testLowerCompileCompilerIR
                *.test_delete_is_idempotent *.test_grad_of_pmap_compilation_caching
            """,
            shows="dialect: mhlo|no attribute 'compiler_ir'|has been deleted|3 != 2",
            jax="<0.8",
        ),
        gap(
            text="expects a result to print as ShardedDeviceArray",
            methods="*.test_repr",
            shows="does not start with 'ShardedDeviceArray'",
        ),
        internal(
            text="calls a helper of JAX's interpreters",
            methods="""
                *.testReplicate *.testAxisGroups *.testReshardInput *.testShardArgs
                ArrayPmapTest.test_pmap_*input_array_* ArrayPmapTest.test_pmap_array_*
            """,
            shows=r"pxla\.(replicate|device_put|shard_args|_create_pmap|InputsHandlerMode)"
            r"|xla\.(AxisEnv|axis_groups)",
        ),
        internal(
            text="reads a private cache or the tracing state",
            methods="CppPmapTest.test_cache_* *.test_axis_env_length",
            shows="_cache_size|thread_local_(jit_)?state",
        ),
        internal(
            text="reads the inside of a vjp",
            methods="*.test_remat_of_pmap_policy",
            shows=r"f_vjp\.args|jaxpr_text",
            jax=">=0.8",
        ),
    ),
)

PJIT = Suite(
    "pjit",
    "0.3.17",
    size=125,
    left_out=(
        Reason(
            text="needs infeed or outfeed, which JAX has phased out; it can wait for ever",
            methods="*.testInfeed *.testOutfeed",
            jax=">=0.5",
        ),
        Reason(
            text="tests a private helper, and its decorator keeps its class from being defined",
            methods="UtilTest.test_all_or_non_unspecified",
        ),
    ),
    failures=(
        deliberate(
            text="expects an error that later releases dropped: for pjit inside jit, for None "
            "specs without a mesh, or for a PartitionSpec under jax_array",
            methods="*.testJitOfPjitDisallowed *.testEmptyMesh *.test_out_axis_resources_error",
            shows="Error not raised",
        ),
        _MOVED(
            methods="""
                *.test_pjit_gda_wrong_resource_for_gda_input *.test_pjit_gda_aot_sharding_mismatch
                *.test_xla_arr_sharding_mismatch *.test_in_axis_resources_mismatch_error
                *.test_array_device_assignment_mismatch_with_mesh *.test_array_lower_compile
                *.test_mixed_inputs
            """
        ),
        gap(
            text="calls a key array's unsafe_raw_array or a sharding's device_indices, which are "
            "not restored",
            methods="""
                *.test_local_sharded_key_array_sda *.test_fast_path_array
                *.test_globally_sharded_key_array_result_8x4_single_device
            """,
            shows="no attribute '(unsafe_raw_array|device_indices)'",
        ),
        _HLO_TEXT(
            methods="""
                *.testShardingConstraint *.testShardingConstraintWithArray*
                *.testShardingConstraintPyTree *.testShardingConstraintPyTreeWithArray
            """
        ),
        _HLO_TEXT(methods="*WithUnconstrainedDims", jax=">=0.7"),
        internal(
            text="takes apart the jaxpr or the lowering rule of JAX's own pjit",
            methods="*.testVMapShardingConstraint* *.testShardingInXMap",
            shows=r"pjit_eqn\.params|pjit_p|test_rule_called",
        ),
        internal(
            text="counts the hits of JAX's private cache of lowerings",
            methods="""
                *.test_pjit_gda_caching *.test_no_recompilation_*
                *.test_pjit_single_device_sharding_cache *.test_pjit_different_device_recompilation
            """,
            shows="_pjit_lower_cached",
        ),
        internal(
            text="uses a private class, constant, attribute or function",
            methods="""
                *.test_from_gda_duplicates *.test_in_axis_resources_error *.testLowerCompile
                *.testRankTooLowConstraint
            """,
            shows="_FromGdaSingleton|_UNSPECIFIED|UnspecifiedValue|_no_kwargs|_get_array_mapping",
        ),
        internal(
            text="expects a result's sharding to be the compiler's own type, not a NamedSharding",
            methods="*.test_unspecified_out_axis_resources",
            shows="is not an instance of .*GSPMDSharding",
        ),
        _HELPER(
            methods="""
                *.testOpShardingRoundTrip
                *.test_get_input_metadata_fully_replicated *.test_mesh_sharding_spec
                *.test_device_indices_cache *.test_op_sharding_cache_on_mesh_pspec_sharding
                *.test_simulated_training_cache_in_pjit
            """,
            shows="has no attribute",
        ),
        _HELPER(methods="*.test_array_mapping_to_*", shows="AssertionError", jax="<0.5"),
    ),
)

SUITES = (XMAP, PMAP, PJIT)
