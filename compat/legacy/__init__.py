"""Stand-ins for the removed names that have no exact equal in today's JAX.

They work without `install`. `jax-compat fix` rewrites old names to these.
"""

from .._revival.options import config, setup_tpu
from .._seam_revival import ArrayImpl as DeviceArray
from . import global_device_array, host_callback, xla_bridge
from ._compilation import (
    disable_x64,
    enable_x64,
    initialize_cache,
    is_initialized,
    jit,
    spmd_mode,
    xla_computation,
)
from ._indexing import index_add, index_max, index_min, index_mul, index_update
from ._numerics import (
    NINF,
    NZERO,
    PZERO,
    as_named_shape,
    in1d,
    issubsctype,
    msort,
    rbg_key,
    shuffle,
    threefry2x32_key,
    tie_in,
    unsafe_rbg_key,
)
from ._optax import OptState
from ._trees import build_tree, tree_map

__all__ = [
    "NINF",
    "NZERO",
    "PZERO",
    "DeviceArray",
    "OptState",
    "as_named_shape",
    "build_tree",
    "config",
    "disable_x64",
    "enable_x64",
    "global_device_array",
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
    "rbg_key",
    "setup_tpu",
    "shuffle",
    "spmd_mode",
    "threefry2x32_key",
    "tie_in",
    "tree_map",
    "unsafe_rbg_key",
    "xla_bridge",
    "xla_computation",
]
