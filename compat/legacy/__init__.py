"""Stand-ins for the removed names that have no exact equal in today's JAX.

They work without `install`. `jax-compat fix` rewrites old names to these.
"""

from .._config import FLAGS, config, enable_omnistaging, omnistaging_enabled, setup_tpu
from .._named import as_named_shape
from .._seam import ArrayImpl as DeviceArray
from .._seam.pickles import reconstruct_array
from . import (
    hijax,
    host_callback,
    numpy,
    optax,
    pmap_types,
    replication,
    sharding_specs,
    tracing,
    translation_rules,
    xla_bridge,
)
from ._classes import CompiledFunction, CpuDevice, GpuDevice, KeyArray, TpuDevice, UnshapedArray
from ._compilation import (
    checkpoint,
    disable_x64,
    enable_x64,
    initialize_cache,
    is_initialized,
    jit,
    pure_callback,
    shard_map,
    shard_map_with_auto,
    spmd_mode,
    xla_computation,
)
from ._indexing import index_add, index_max, index_min, index_mul, index_update
from ._internals import (
    axis_frame,
    canonicalize_dtype,
    get_aval,
    not_mapped,
    raise_to_shaped,
    symbolic_equal_dim,
    symbolic_equal_shape,
)
from ._numerics import (
    NINF,
    NZERO,
    PZERO,
    in1d,
    issubsctype,
    msort,
    rbg_key,
    shuffle,
    solve,
    threefry2x32_key,
    tie_in,
    unsafe_rbg_key,
)
from ._optax import OptState, ScaleByFromageState
from ._trees import build_tree, tree_map

__all__ = [
    "FLAGS",
    "NINF",
    "NZERO",
    "PZERO",
    "CompiledFunction",
    "CpuDevice",
    #: For `isinstance`: the class of concrete arrays, which tracers are not.
    "DeviceArray",
    "GpuDevice",
    "KeyArray",
    "OptState",
    "ScaleByFromageState",
    "TpuDevice",
    "UnshapedArray",
    "as_named_shape",
    "axis_frame",
    "build_tree",
    "canonicalize_dtype",
    "checkpoint",
    "config",
    "disable_x64",
    "enable_omnistaging",
    "enable_x64",
    "get_aval",
    "hijax",
    "host_callback",
    "in1d",
    "index_add",
    "index_max",
    "index_min",
    "index_mul",
    "index_update",
    "initialize_cache",
    "is_initialized",
    "issubsctype",
    "jit",
    "msort",
    "not_mapped",
    "numpy",
    "omnistaging_enabled",
    "optax",
    "pmap_types",
    "pure_callback",
    "raise_to_shaped",
    "rbg_key",
    "reconstruct_array",
    "replication",
    "setup_tpu",
    "shard_map",
    "shard_map_with_auto",
    "sharding_specs",
    "shuffle",
    "solve",
    "spmd_mode",
    "symbolic_equal_dim",
    "symbolic_equal_shape",
    "threefry2x32_key",
    "tie_in",
    "tracing",
    "translation_rules",
    "tree_map",
    "unsafe_rbg_key",
    "xla_bridge",
    "xla_computation",
]
