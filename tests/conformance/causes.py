"""Why methods of the test files of JAX 0.4.30 and 0.5.3 fail. `failures.py` names the methods."""

from functools import partial

from .reasons import deliberate, gap, internal

MOVED = partial(
    deliberate,
    text="expects an error for an input that is sharded otherwise or is on other devices; "
    "compat moves it",
    shows="ValueError not raised",
)
NOW_WORKS = partial(
    deliberate,
    text="expects an error where the meaning is plain: for a device under a mesh, for pmap's "
    "sharding or an uncommitted sharded array in pjit, or for a constraint on a mesh axis"
    " of xmap",
    shows="Error not raised",
)
UNDEFINED_NAME = partial(
    deliberate,
    text="expects an error for an undefined axis name in axis_resources; compat ignores it, as"
    " 0.3.17 did",
    shows="ValueError not raised",
)
MEMORY_MOVE = partial(
    gap,
    text="expects an error for a move between memories on a CPU, which JAX has since allowed",
    shows="NotImplementedError not raised",
)
NO_WARNING = partial(
    deliberate,
    text="expects a warning that jit around pmap is slow",
    shows="UserWarning not triggered",
)
PMAP_PLACEMENT = partial(
    gap,
    text="expects pmap's result to be gathered on one device when it is copied or given to "
    "pjit; it stays on pmap's devices",
    shows="has length of 8, expected 1|not an instance of .*SingleDeviceSharding",
)
ROW_COPY = partial(
    gap,
    text="expects a copy of a row to stay on the row's device; it is on the default one",
    shows=r"buf\.devices\(\), copy\.devices\(\)",
)
FULL_LIKE = partial(
    gap,
    text="expects lax.full_like with a new shape to use the default device; it uses that of "
    "its argument",
    shows=r"CpuDevice\(id=1\).* != .*CpuDevice\(id=0\)",
)
DONATED = partial(
    gap,
    text="expects a donated input to stay alive if no result has its shape; today's jit deletes it",
    shows="assertNotDeleted",
)
NOT_DONATED = partial(
    gap,
    text="expects a donated input to be deleted though no result has its global shape; today's"
    " jit leaves it alive",
    shows="assertDeleted",
)
AUTO_IN_JIT = partial(
    gap,
    text="gives AUTO to jax.jit; only pjit takes compat's",
    shows="but got (Choice.)?AUTO",
)
OPEN_OUTPUT = partial(
    gap,
    text="gives jax.jit an output sharding with UNCONSTRAINED, which it now refuses",
    shows="Unconstrained dims are not allowed",
)
STATIC_BOTH_WAYS = partial(
    gap,
    text="gives static_argnums and static_argnames that disagree; compat's pjit makes both "
    "parameters static, however they are passed",
    shows="== y_is_tracer",
)
NESTED_MESH = partial(
    gap,
    text="expects a ValueError for a pjit inside one on another mesh; compat raises 0.3's "
    "RuntimeError",
    shows="RuntimeError: .* is called under a different mesh",
)
OUTFEED = partial(
    gap,
    text="needs outfeed, which JAX has removed",
    shows="transfer_from_outfeed",
)
SAME_OBJECT = partial(
    gap,
    text="expects an eager constraint that changes nothing to return the same object",
    shows=r"id\(out\), id\(inp\)",
)
PMAP_SHARDING = partial(
    gap,
    text="reads the sharding_spec of pmap's sharding, or makes a PmapSharding for nested pmaps",
    shows="no attribute 'sharding_spec'|PmapSharding can only split one dimension",
)
SPEC_CLASS = partial(
    gap,
    text="gives compat's ShardingSpec to the PmapSharding that this JAX still has",
    shows="Invoked with types: .*PmapSharding, list, compat",
)
RANK_OPTION = partial(
    gap,
    text="reads jax_pmap_no_rank_reduction, which has this JAX's default though the shards "
    "have their old rank",
    shows=r"s2\.data, input_data\[None\]",
)
LAYOUT_NAMES = partial(
    gap,
    text="reads layout, input_layouts or output_layouts, which are now called format and formats",
    shows="no attribute '(layout|input_layouts|output_layouts)'",
)
MEMORY_KIND = partial(
    gap,
    text="expects a CPU's default memory to be unpinned_host; it is now called device",
    shows=r"unpinned_host|assertEqual\(s1, s2\)|ns1\.is_equivalent_to\(gs1",
)
SPEC_OF_NONE = partial(
    gap,
    text="gives NamedSharding None for a spec, which it no longer takes",
    shows="Invoked with types: .*Mesh, NoneType",
)
PRINTING = partial(
    gap,
    text="compares how a mesh or a device is printed",
    shows=r"mesh_repr|str\(mesh\)|TFRT_CPU_0",
)
EXPLICIT_ERRORS = partial(
    gap,
    text="expects an error of explicit sharding that now has another type, or is not raised",
    shows="ShardingTypeError|Error not raised|acts as an assert",
)
EXPLICIT_RULES = partial(
    gap,
    text="meets a later rule of explicit sharding: for a reshape, a scan's carry, trailing "
    "Nones in a result's spec, or what set_mesh returns",
    shows=r"This reshape is not supported|carry input and carry output|spec=P\('x', None.* != "
    "|Expected mesh of type",
)
KEY_SPEC = partial(
    gap,
    text="expects the spec of a key's data to have no trailing None",
    shows=r"'x', None\), memory_kind=device\) != ",
)
ABSTRACT_COMPILE = partial(
    gap,
    text="expects an error on compiling for an AbstractMesh, which JAX no longer raises there",
    shows="RuntimeError not raised",
)
COMPILER_TEXT = partial(
    internal,
    text="looks for shardings, replicas or names as the compiler's text used to show them",
    shows=r"not found in .(module|#loc|HloModule)|assertIsNot\(match"
    r"|unexpectedly found in '#loc|count\('@Sharding'\)",
)
JAXPR = partial(
    internal,
    text="takes apart or prints a jaxpr, a vjp or a lowering rule",
    shows=r"\.params\[|\.pretty_print\(|test_pretty_print|str\(jaxpr\)|f_vjp\.args"
    "|test_rule_called",
)
CACHES = partial(
    internal,
    text="counts the hits of a private cache, or reads the explanation of a miss",
    shows=r"no public count|_pjit_lower_cached|_cache_size|devices_indices_map\.cache_info"
    r"|assertEqual\(count.*\n.*\n?AssertionError: 2 != 1|never seen input type"
    r"|cache_info2\.hits",
)
DEVICE_LIST = partial(
    internal,
    text="expects the private _device_assignment to be a tuple; it has the same devices, in "
    "another class",
    shows=r"First sequence is not a tuple|ps\._device_assignment, new_order"
    r"|ans_devices, tuple\(devices\)",
)
MESH_HELPERS = partial(
    internal,
    text="calls a private helper of mesh_utils, which has moved under jax._src",
    shows="mesh_utils' has no attribute '_",
)
OWN_PRIMITIVE = partial(
    internal,
    text="defines a primitive over an axis name through batching.axis_primitive_batchers, "
    "which JAX no longer consults",
    shows="`introduce_constant` .* uses the axis name|unexpected keyword argument 'axis_name'",
)
RULE_HELPER = partial(
    internal,
    text="tests the private function that turns a sharding rule into MLIR, whose text and "
    "checks have changed",
    shows="op_sharding_rule<|ValueError not raised",
)
PRIVATE_NAME = partial(
    internal,
    text="uses a private function, class or attribute that is gone",
    shows=r"no attribute 'shard_args'|module 'jax\._src[\w.]*' has no attribute"
    r"|has no attribute '(_\w+|unsafe_call)'|hasattr\(mesh, '_hash'\)"
    r"|name '(xla_extension|mesh_cast|use_\w+_axes|Sdy\w+"
    "|_op_sharding_to_pos_sharding)' is not defined|deprecation_id=",
)
PRIVATE_CHANGED = partial(
    internal,
    text="relies on how a private function, error class or state behaved, or on a mesh of integers",
    shows=r"_convert_element_type\(|in _compute_fans|_to_sdy_sharding"
    r"|uses the mesh axis 'x' twice|trace_state\.axis_env|get_axis_env"
    "|'numpy.int64' object has no attribute 'platform'",
)
