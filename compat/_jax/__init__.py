"""The one part that knows which JAX is installed, and the only one that touches its internals.

Each private name is fetched through `private.lookup`, so a JAX that has lost one fails only the
feature that needs it. tests/jax_layer holds a test for each assumption made here.
"""

from . import release  # isort: skip  (first, to refuse an old JAX before another import fails)
from .arrays import (
    ArrayImpl,
    DerivedSharding,
    devices_in_order,
    dimension_split_by_pmap,
    is_committed,
    is_pmap_sharding,
    leaves_test,
    on_device,
    reordered_sharding,
    weakly_typed,
)
from .commitment import adopt, buffers_of, retrying_jit, uncommitted
from .device_id import running_device_id
from .equations import (
    MapName,
    bind,
    calls_jax_library,
    draws_rbg_bits,
    expand,
    has_side_effect,
    implementation_of,
    is_built_in,
    is_jax_primitive,
    is_ordered_callback,
    is_typed_by_mesh,
    linear_solve_parts,
    named_axes_in_effects,
    params_of,
    primitive_name,
    register_axis_aware_batcher,
    retyped_for,
    scan_arity,
    scan_tangents,
    unwrap_constant,
    user_traceback,
    uses_axes,
)
from .errors import (
    INVALID_VALUE_ERRORS,
    REPEATED_AXIS_ERROR,
    is_mesh_mismatch,
    is_none_against_a_leaf,
    is_placement_error,
    unbound_axis_name,
)
from .key_paths import with_late_keys
from .meshes import (
    abstract_mesh,
    ambient_mesh,
    call_with_auto_axes,
    entered_mesh,
    has_explicit_axes,
    instance_of_mesh_subclass,
    no_ambient_mesh,
    replace_entered_mesh,
)
from .old_names import Client, deprecated_names, has_lowering, private_object
from .options import (
    add_option,
    classic_scan,
    debug_infs,
    debug_nans,
    remove_option,
    update_option,
    x64_context,
)
from .private import MissingInternalError, require, skipped_if_missing
from .release import (
    AXIS_INDEX_CAN_STRAY,
    BARRIERS_STOP_FUSION,
    JIT_REFUSES_CLEANLY,
    LAPACK_BATCHES_CAN_DEADLOCK,
    LEAK_CHECKER_CAN_HANG,
    SHORT_SUMS_ARE_SLOW_IN_BULK,
)
from .shard_maps import (
    TYPES_SAY_WHAT_VARIES,
    as_shard_map_takes,
    check_follows,
    manual_axes,
    shard_map,
    shardings_in_this_mesh,
    untyped,
    vary,
    with_varying_axes,
)
from .tracing import (
    STAGING,
    ShapedArray,
    TraceContext,
    Tracer,
    abstractify,
    at_top_level,
    axis_names_in_scope,
    enclosing_traces,
    innermost_staging_trace,
    native_constraint,
    native_grad,
    native_value_and_grad,
    native_vjp,
    no_axis_names,
    spmd_axis_names,
    trace_classes,
    trace_context,
)
