"""Helpers and machinery that JAX has since made private, or rebuilt."""

from .removal import Removal, each

# fmt: off
_PRIVATE = "it is private now, and has no public equivalent"
_HIJAX = "jax.experimental.hijax"
_REFERENCES = {"internal": True, "advice": "use jax.new_ref and jax.Ref, from JAX 0.7.2 on"}
_XLA = "jax.interpreters.xla"


def _private(module: str, names_by_removal: dict[str, str]) -> list[Removal]:
    return [
        entry
        for removed, names in names_by_removal.items()
        for entry in each(module + ".{}", names, removed=removed, internal=True, advice=_PRIVATE)
    ]


ENTRIES = [
    *each("jax.{}", "pxla xla", removed="0.4.14", native="jax.interpreters.{}"),
    *each("jax.core.{}", "ClosedJaxpr Jaxpr JaxprEqn Literal Primitive Token Var jaxpr_as_fun",
        removed="0.6.0", native="jax.extend.core.{}"),
    Removal("jax.core.ConcretizationTypeError", removed="0.7.0",
        native="jax.errors.ConcretizationTypeError"),
    *each("jax.core.{}",
        "UnexpectedTracerError TracerArrayConversionError TracerIntegerConversionError",
        removed="0.4.24", native="jax.errors.{}"),
    Removal("jax.core.UnshapedArray", removed="0.8.2", stand_in="compat.legacy.UnshapedArray",
        replaces=True),
    Removal("jax.core.AxisName", added="0.2.7", removed="0.7.0", native="collections.abc.Hashable"),
    Removal("jax.core.Shape", added="0.2.13", removed="0.4.29", native="collections.abc.Sequence"),
    Removal("jax.core.axis_frame", removed="0.4.36", stand_in="compat.legacy.axis_frame",
        replaces=True, advice="use jax.lax.psum(1, name) for the size"),
    *(
        Removal(f"jax.core.{name}", removed=removed, stand_in=f"compat.legacy.{name}")
        for name, removed in [
            ("symbolic_equal_dim", "0.4.31"),
            ("symbolic_equal_shape", "0.4.14"),
        ]
    ),
    # Their last releases knew no `ConcreteArray`.
    Removal("jax.core.raise_to_shaped", removed="0.6.0", stand_in="compat.legacy.raise_to_shaped",
        replaces=True),
    Removal("jax.core.get_aval", removed="0.10.0", stand_in="compat.legacy.get_aval",
        replaces=True),
    # Its last releases took no `weak_type`.
    Removal("jax._src.core.raise_to_shaped", added="0.4.2", removed="0.6.0",
        stand_in="compat.legacy.raise_to_shaped", replaces=True),
    *_private("jax.core", {
        "0.4.24": "safe_map safe_zip",
        "0.4.31": "canonicalize_shape definitely_equal dimension_as_value",
        "0.4.34": "pp_eqn pp_jaxpr pp_var",
        "0.6.0": "full_lower join_effects typecompat",
        "0.7.0": "call_p closed_call_p trace_state_clean typecheck typematch",
        "0.10.0": "AbstractToken mapped_aval subjaxprs",
        "0.11.0": "DropVar Effect InconclusiveDimensionOperation JaxprPpContext JaxprPpSettings "
                  "JaxprTypeError abstract_token check_jaxpr concrete_or_error gensym "
                  "is_constant_dim is_constant_shape jaxprs_in_params new_jaxpr_eqn no_effects "
                  "primal_dtype_to_tangent_dtype valid_jaxtype",
    }),
    *each("jax.core.{}", "new_main extend_axis_env",
        removed="0.4.36", restored=False,
        advice="tracing was rebuilt without levels, so walk the result of jax.make_jaxpr"),
    Removal("jax.core.ConcreteArray", removed="0.4.36", internal=True,
        advice="test for jax.core.Tracer to tell a traced value from a concrete one"),
    *each("jax.core.{}", "unit unitvar abstract_unit", removed="0.4.3", internal=True,
        advice="delete its uses, as jaxprs hold no units any more"),
    Removal("jax.abstract_arrays", "module", removed="0.4.17", native="jax.core"),
    Removal("jax.ad_util", "module", removed="0.2.14", internal=True, advice=_PRIVATE),
    Removal("jax.linear_util", "module", removed="0.4.24", native="jax.extend.linear_util"),
    Removal("jax.util", "module", removed="0.7.0", internal=True, advice=_PRIVATE),
    *_private("jax.util", {"0.7.0": "safe_map safe_zip split_list unzip2 wraps cache toposort"}),
    Removal("jax.util.partial", removed="0.2.21", native="functools.partial"),
    *each("{}.prod", "jax.util jax._src.util", removed="0.4.5", native="math.prod"),
    Removal("jax.jaxpr_util", "module", removed="0.4.15", internal=True, advice=_PRIVATE),
    Removal("jax.custom_transpose", "module", "0.2.27", "0.10.0", restored=False,
        advice="use jax.custom_vjp"),
    Removal("jax.flatten_fun_nokwargs", removed="0.4.14",
        native="jax.api_util.flatten_fun_nokwargs"),
    *_private("jax.lax", {"0.4.24": "standard_primitive"}),
    *each("jax.dtypes.{}", "bool_ int_", removed="0.2.13", native="numpy.{}"),
    *_private("jax.dtypes", {"0.2.13": "dtype is_weakly_typed promote_types"}),

    Removal(f"{_XLA}.Device", removed="0.4.11", native="jax.Device"),
    Removal(f"{_XLA}.ShapedArray", removed="0.4.24", native="jax.core.ShapedArray"),
    Removal(f"{_XLA}.abstractify", removed="0.7.0", stand_in="compat.legacy.get_aval"),
    Removal(f"{_XLA}.canonicalize_dtype", removed="0.8.0",
        stand_in="compat.legacy.canonicalize_dtype"),
    Removal(f"{_XLA}.xb", removed="0.4.36", stand_in="compat.legacy.xla_bridge"),
    Removal(f"{_XLA}.xc", removed="0.4.36", same_as="jax.lib.xla_client", advice=_PRIVATE),
    Removal(f"{_XLA}.xe", removed="0.4.36", same_as="jax.lib.xla_extension", advice=_PRIVATE),
    *_private(_XLA, {"0.7.0": "pytype_aval_mappings"}),
    Removal(f"{_XLA}.xla_call_p", removed="0.4.11", internal=True,
        advice="jit has another primitive now: see jax.extend.core.primitives"),
    *_private("jax.interpreters.ad", {
        "0.9.0": "bilinear_transpose defjvp_zero linear_jvp linear_transpose standard_jvp zero_jvp",
    }),
    *_private("jax.interpreters.batching", {"0.9.0": "BatchTrace BatchTracer moveaxis"}),
    Removal("jax.interpreters.batching.not_mapped", removed="0.10.2",
        stand_in="compat.legacy.not_mapped", advice="use None"),
    *_private("jax.interpreters.partial_eval", {
        "0.9.0": "DynamicJaxprTrace Jaxpr JaxprTrace abstract_eval_fun",
    }),
    Removal("jax.interpreters.masking", "module", removed="0.3.16", restored=False,
        advice="pad to a fixed shape and mask with jax.numpy.where"),
    Removal("jax.interpreters.invertible_ad", "module", removed="0.3.6", restored=False,
        advice="use jax.checkpoint or jax.custom_vjp"),
    *each("jax.{}", "array_ref ArrayRef", added="0.7.1", removed="0.9.0", **_REFERENCES),
    *each("jax.experimental.{}", "mutable_array MutableArray", removed="0.9.0", **_REFERENCES),
    *each("jax._src.core.{}", "mutable_array MutableArray", removed="0.8.0", **_REFERENCES),
    Removal(f"{_HIJAX}.HiPrimitive", added="0.8.1", removed="0.11.2",
        stand_in="compat.legacy.hijax.HiPrimitive", advice="subclass HiPrim"),
    Removal(f"{_HIJAX}.MutableHiType", added="0.8.1", removed="0.11.1",
        stand_in="compat.legacy.hijax.MutableHiType", advice="keep the state in jax.new_ref"),

    Removal("jax.test_util", "module"),
    *_private("jax.test_util", {
        "0.3.8": "JaxTestCase JaxTestLoader check_close check_eq device_under_test "
                 "format_shape_dtype_string skip_on_devices",
        "0.2.22": "rand_default rand_positive rand_small rand_int ignore_warning tolerance",
    }),
]
