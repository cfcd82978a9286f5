"""The flags that XLA has dropped: a real jaxlib had each, and a later one aborts on it."""

# fmt: off
#: By the last release of jaxlib that gets them. Only the last of each series was asked, so a few
#: releases after this one may lose a flag that they still know.
REMOVED_FLAGS = {
    "0.4.30": """
        xla_cpu_enable_mlir_lowering xla_cpu_sparse_cuda_threads xla_cpu_use_jitrt
        xla_cpu_use_xla_runtime xla_gpu_all_reduce_contiguous xla_gpu_asm_extra_flags
        xla_gpu_bef_executable xla_gpu_bef_thunk xla_gpu_cuda_graph_capture_threshold
        xla_gpu_cuda_graph_enable_concurrent_region xla_gpu_cuda_graph_instantiation_threshold
        xla_gpu_cuda_graph_level xla_gpu_deterministic_reductions xla_gpu_disable_multi_streaming
        xla_gpu_dump_autotuned_triton_fusions xla_gpu_enable_address_computation_fusion
        xla_gpu_enable_all_reduce_splitter xla_gpu_enable_async_all_gather
        xla_gpu_enable_async_all_reduce xla_gpu_enable_async_all_to_all
        xla_gpu_enable_async_collective_permute xla_gpu_enable_async_collectives
        xla_gpu_enable_async_reduce_scatter xla_gpu_enable_cuda_graphs
        xla_gpu_enable_data_parallel_collective_optimizer xla_gpu_enable_experimental_block_size
        xla_gpu_enable_gpu2_hal xla_gpu_enable_gpu2_runtime xla_gpu_enable_mlir_lowering
        xla_gpu_enable_persistent_temp_buffers xla_gpu_enable_softmax_fusion
        xla_gpu_enable_triton_softmax_priority_fusion xla_gpu_enable_xla_runtime_executable
        xla_gpu_graph_eviction_timeout_seconds xla_gpu_graph_num_runs_to_instantiate
        xla_gpu_jitrt_executable xla_gpu_lhs_enable_gpu_async_tracker
        xla_gpu_max_kernel_unroll_factor xla_gpu_max_mlir_kernels xla_gpu_mlir_emitter_level
        xla_gpu_normalize_layouts xla_gpu_simplify_all_fp_conversions xla_gpu_simplify_scatters
        xla_gpu_single_wave_autotuning xla_gpu_skip_mlir_kernels xla_gpu_use_cudnn_batchnorm
        xla_use_shardonnay
    """,
    "0.4.38": """
        xla_cpu_enable_custom_matmul_tiling xla_cpu_enable_experimental_deallocation
        xla_cpu_enable_mlir_fusion_outlining xla_cpu_enable_mlir_tiling_and_fusion
        xla_cpu_matmul_tiling_k_dim xla_cpu_matmul_tiling_m_dim xla_cpu_matmul_tiling_n_dim
        xla_experimental_ignore_channel_id xla_gpu_enable_bf16_3way_gemm
        xla_gpu_enable_bf16_6way_gemm xla_gpu_enable_cudnn_frontend
        xla_gpu_enable_dot_strength_reduction xla_gpu_enable_experimental_pipeline_parallelism_opt
        xla_gpu_enable_triton_softmax_fusion xla_gpu_triton_fusion_level
    """,
    "0.5.3": """
        xla_allow_get_default_platform xla_cpu_use_mkl_dnn xla_gpu_enable_nccl_per_stream_comms
        xla_gpu_enable_pipelined_collectives xla_gpu_enable_priority_fusion
        xla_gpu_ensure_minor_dot_contraction_dims
        xla_gpu_triton_gemm_disable_reduced_precision_reduction
        xla_gpu_unsafe_pipelined_loop_annotator
    """,
    "0.6.2": """
        xla_gpu_dump_hlo_unoptimized_snapshots xla_gpu_enable_custom_fusions
        xla_gpu_experimental_enable_dynamic_dot_search_space
        xla_gpu_experimental_enable_sync_collective_combining xla_gpu_graph_level
        xla_gpu_unsupported_enable_generic_triton_emitter_for_gemms
    """,
    "0.7.2": """
        xla_gpu_enable_custom_fusions_re xla_gpu_enable_triton_hopper
        xla_gpu_experimental_enable_triton_tma xla_gpu_redzone_scratch_max_megabytes
        xla_gpu_unsupported_annotate_with_emitter_loc
    """,
    "0.8.3": """
        xla_gpu_collectives_use_persistent_cliques
    """,
    "0.9.2": """
        xla_gpu_enable_reduction_epilogue_fusion xla_gpu_enable_shared_constants
        xla_gpu_enable_split_k_autotuning xla_gpu_experimental_enable_split_k_rewrite
        xla_ignore_channel_id
    """,
    "0.10.2": """
        xla_cpu_use_fusion_emitters xla_gpu_enable_llvm_module_compilation_parallelism
        xla_gpu_experimental_enable_nvshmem xla_gpu_fused_attention_use_cudnn_rng
        xla_gpu_use_inprocess_lld xla_llvm_force_inline_before_split
    """,
}
