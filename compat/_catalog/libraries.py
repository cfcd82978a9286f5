"""What the libraries around JAX have dropped."""

from .removal import Form, Removal, each, forms, keywords


def _renamed(library: str, removed: str, new_names: dict[str, str]) -> list[Removal]:
    return [
        entry
        for names, new_name in new_names.items()
        for entry in each(library + ".{}", names, removed=removed, native=f"{library}.{new_name}")
    ]


# fmt: off
#: `chain`, and the optimizers that Optax 0.0.9 made with it. Later ones never had a list.
CHAINED_OPTIMIZERS = [
    "chain", "adabelief", "adafactor", "adagrad", "adam", "adamw", "dpsgd", "fromage", "lamb",
    "lars", "noisy_sgd", "radam", "rmsprop", "sgd", "sm3", "yogi",
]

ENTRIES = [
    # JAX 0.2.26 is the first release that is younger than Optax 0.0.91.
    *forms("optax", " ".join(CHAINED_OPTIMIZERS), Form.LIST_STATE,
        removed="0.0.91", restored_below="0.2.26", stand_in="compat.legacy.optax.{}",
        advice="build a new tuple instead of assigning into the state"),
    Removal("optax.OptState", stand_in="compat.legacy.OptState", replaces=True,
        advice="subclass typing.NamedTuple"),
    Removal("optax.ScaleByFromageState", removed="0.1.5",
        stand_in="compat.legacy.ScaleByFromageState"),
    *_renamed("optax", "0.1.8", {
        "AdditiveWeightDecayState": "EmptyState",
        "additive_weight_decay": "add_decayed_weights",
        "hessian_diag fisher_diag hvp": "second_order.{}",
    }),
    *_renamed("optax", "0.2.5", {
        "MaybeUpdateState": "ConditionallyTransformState",
        "maybe_update": "conditionally_transform",
    }),
    *_renamed("chex", "0.1.83", {
        f"assert_tree_all_{test}": f"assert_trees_all_{test}"
        for test in ("close", "equal_comparator", "equal_shapes", "equal_structs")
    }),
    *each("chex.{}", "CpuDevice GpuDevice TpuDevice", removed="0.1.3", native="jax.Device"),
    *keywords("chex",
        "assert_trees_all_close assert_trees_all_equal "
        "assert_trees_all_equal_shapes assert_trees_all_equal_dtypes",
        "ignore_nones", removed="0.1.90", accepted_until="0.9.0",
        deletable=True, advice="delete it"),
    Removal("flax.optim", "module", removed="0.6.0", restored=False,
        advice="use optax, or install the old Flax, as `jax-compat setup` does"),
    Removal("flax.nn", "module", removed="0.4.0", restored=False,
        advice="use flax.linen, or install the old Flax, as `jax-compat setup` does"),

    *each("numpy.{}", "object float int complex str bool", removed="1.24", native="builtins.{}"),
    Removal("numpy.asscalar", removed="1.23", stand_in="compat.legacy.numpy.asscalar"),
    *each("numpy.{}", "NINF NZERO PZERO asfarray issctype msort",
        removed="2.0", stand_in="compat.legacy.numpy.{}"),
    *each("numpy.{}", "in1d trapz", removed="2.4", stand_in="compat.legacy.numpy.{}"),
    *_renamed("numpy", "2.0", {
        "Inf Infinity PINF infty": "inf",
        "NaN NAN": "nan",
        "float_": "float64",
        "complex_ cfloat": "complex128",
        "bool8": "bool_",
        "string_": "bytes_",
        "unicode_": "str_",
        "product": "prod",
        "cumproduct": "cumprod",
        "alltrue": "all",
        "sometrue": "any",
        "round_": "round",
        "AxisError ComplexWarning VisibleDeprecationWarning": "exceptions.{}",
    }),
    *_renamed("numpy", "2.0", {
        "bytes0": "bytes_", "str0": "str_", "object0": "object_", "void0": "void", "int0": "intp",
        "uint0": "uintp", "longfloat": "longdouble", "singlecomplex": "complex64",
        "clongfloat longcomplex": "clongdouble", "mat": "asmatrix",
    }),
    Removal("numpy.math", removed="2.0", native="math"),
    Removal("numpy.warnings", removed="1.24", native="warnings"),
    Removal("numpy.unicode", removed="1.24", native="builtins.str"),
    Removal("numpy.typeDict", removed="1.24", native="numpy.sctypeDict"),
    *each("numpy.lib.{}",
        "arraypad arraysetops function_base histograms index_tricks nanfunctions polynomial "
        "shape_base twodim_base type_check ufunclike",
        kind="module", removed="2.0", native="numpy"),
    *keywords("numpy", "reshape", "newshape", removed="2.4", accepted_until="0.9.0",
        native="shape"),
    *_renamed("numpy", "2.5", {"row_stack": "vstack"}),
    Removal("numpy.lib.format._read_array_header", removed="2.3", restored=False,
        advice="use read_array_header_1_0 or read_array_header_2_0, as read_magic says"),
]
