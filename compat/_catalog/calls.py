"""Keywords and forms of argument that functions which still exist no longer take.

A keyword with neither a new name nor a function of ours never changed the result, and is dropped.
"""

from .removal import Form, forms, keywords

# fmt: off
_INITIALIZERS = "uniform normal variance_scaling " + " ".join(
    f"{name}_{distribution}"
    for name in ("glorot", "xavier", "he", "kaiming", "lecun")
    for distribution in ("normal", "uniform")
)
_NAMED_AXES = {"added": "0.2.10", "removed": "0.4.31"}

ENTRIES = [
    *keywords("jax", "grad value_and_grad vjp", "reduce_axes",
        added="0.2.17", removed="0.4.26", stand_in="compat.{}"),
    *forms("jax.numpy", "einsum", Form.BRACES,
        added="0.2.9", removed="0.4.22", stand_in="compat.einsum"),
    *forms("jax.random", "uniform normal bernoulli randint truncated_normal", Form.NAMED_SHAPE,
        **_NAMED_AXES, stand_in="compat.random.{}"),
    *forms("jax.nn.initializers", _INITIALIZERS, Form.NAMED_SHAPE_FOR_RESULT,
        **_NAMED_AXES, stand_in="compat.nn.initializers.{}"),
    *forms("jax.nn", "softmax log_softmax one_hot logsumexp", Form.NAMED_AXIS,
        **_NAMED_AXES, stand_in="compat.nn.{}"),
    *forms("jax.scipy.special", "logsumexp", Form.NAMED_AXIS,
        **_NAMED_AXES, stand_in="compat.nn.logsumexp"),
    *keywords("jax.lax", "with_sharding_constraint", "axis_resources",
        added="0.4.1", removed="0.4.11", native="shardings"),
    *forms("jax.tree_util", "tree_map", Form.NONE_AGAINST_LEAF,
        removed="0.4.34", stand_in="compat.legacy.tree_map"),

    *keywords("jax", "jit", "fun", removed="0.6.0", accepted_until="0.7.0",
        stand_in="compat.legacy.jit"),
    *forms("jax", "jit", Form.OPTIONS_BY_POSITION,
        removed="0.6.0", accepted_until="0.7.0",
        stand_in="compat.legacy.jit", replaces=True),
    *keywords("jax", "pmap", "global_arg_shapes",
        added="0.2.7", removed="0.10.0", deletable=True, advice="delete it"),
    *keywords("jax", "checkpoint remat", "concrete", removed="0.3.17", accepted_until="0.11.0",
        stand_in="compat.legacy.checkpoint",
        advice="delete it, and name what must be concrete in static_argnums"),
    *forms("jax", "checkpoint remat", Form.OPTIONS_BY_POSITION, removed="0.3.16",
        stand_in="compat.legacy.checkpoint", advice="use keywords"),
    *keywords("jax", "pure_callback", "vectorized", accepted_until="0.10.0",
        added="0.3.17", removed="0.6.0", stand_in="compat.legacy.pure_callback"),
    *forms("jax", "pure_callback", Form.NO_VMAP_METHOD,
        added="0.3.17", removed="0.6.0", stand_in="compat.legacy.pure_callback"),
    *keywords("jax.experimental.shard_map", "shard_map", "auto",
        added="0.4.3", removed="0.8.0", stand_in="compat.legacy.shard_map_with_auto"),
    *keywords("jax", "ShapeDtypeStruct core.ShapedArray", "named_shape",
        removed="0.4.34", deletable=True, advice="delete it"),

    *keywords("jax.numpy", "clip", "a_min", removed="0.10.0", native="min"),
    *keywords("jax.numpy", "clip", "a_max", removed="0.10.0", native="max"),
    *keywords("jax.numpy", "reshape", "newshape", removed="0.4.36", native="shape"),
    *keywords("jax.numpy", "broadcast_to", "arr", removed="0.4.30", native="array"),
    *keywords("jax.numpy", "quantile nanquantile percentile nanpercentile", "interpolation",
        removed="0.8.0", native="method"),
    *keywords("jax.numpy", "sort argsort", "kind",
        removed="0.4.30", deletable=True, advice="delete it: the sort is stable"),
    *keywords("jax.nn", "softmax log_softmax", "initial",
        removed="0.4.36", deletable=True, advice="delete it"),
    *keywords("jax.lax", "cond", "linear",
        added="0.3.14", removed="0.4.31", deletable=True, advice="delete it"),
    *forms("jax.scipy.special", "betaln", Form.BY_KEYWORD,
        removed="0.4.1", positional=("x", "y")),
    *keywords("jax.scipy.linalg", "solve", "sym_pos",
        removed="0.4.30", stand_in="compat.legacy.solve", advice="use assume_a='pos'"),
    *forms("jax.numpy", "clip", Form.BY_KEYWORD, removed="0.10.0", positional=("a",)),
    *forms("jax.numpy", "where", Form.BY_KEYWORD,
        removed="0.4.27", positional=("condition", "x", "y")),
    *(
        entry
        for function, removed, positional, keyword_only in [
            ("lax.dot", "0.9.0", ("lhs", "rhs"), ("precision", "preferred_element_type")),
            ("lax.linalg.cholesky", "0.4.27", ("x",), ("symmetrize_input",)),
            ("lax.linalg.eigh", "0.4.27", ("x",), ("lower", "symmetrize_input")),
            ("lax.linalg.qr", "0.4.27", ("x",), ("full_matrices",)),
            ("lax.linalg.svd", "0.4.27", ("x",), ("full_matrices", "compute_uv")),
            ("lax.linalg.triangular_solve", "0.4.27", ("a", "b"),
             ("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal")),
        ]
        for entry in forms("jax", function, Form.BY_POSITION,
                             removed=removed, positional=positional, keyword_only=keyword_only)
    ),
    *forms("jax.numpy", "array", Form.BY_POSITION, removed="0.11.0", accepted_until="0.12.0",
        positional=("object", "dtype"), keyword_only=("copy", "order", "ndmin")),
    *forms("jax.numpy", "argwhere", Form.LISTS, removed="0.3.17", accepted_until="0.6.0",
        array_count=1, advice="pass arrays"),
    *forms("jax.numpy", "sum prod mean var std max min all any nansum nanmean",
        Form.NUMERIC_MASK, removed="0.8.0", advice="make `where` boolean"),
    *forms("jax.numpy", "hstack vstack column_stack", Form.NESTED_LISTS,  # or a generator
        removed="0.10.0", replaces=True, advice="pass a list of arrays"),
    *forms("jax.numpy", "dstack", Form.NESTED_LISTS, removed="0.6.0", advice="pass arrays"),
    *(
        entry
        for functions, removed, array_count in [
            ("atleast_1d atleast_2d atleast_3d", "0.10.0", None),
            ("linalg.norm", "0.4.30", 1),
            ("meshgrid broadcast_arrays", "0.3.17", None),
            ("broadcast_to roll unique average nonzero", "0.3.17", 1),
            ("take allclose isclose searchsorted digitize percentile", "0.3.17", 2),
            ("linalg.cholesky linalg.det linalg.eigh linalg.eigvalsh linalg.matrix_rank linalg.qr "
             "linalg.slogdet linalg.svd fft.fftshift fft.ifftshift", "0.3.24", 1),
            ("linalg.solve", "0.3.24", 2),
            ("copy", "0.4.4", 1),
            ("ediff1d vander unravel_index", "0.2.21", 1),
            ("ix_", "0.2.21", None),
            ("polyder polyint polyval", "0.2.20", 1),
            ("polyadd polysub", "0.2.20", 2),
        ]
        for entry in forms("jax.numpy", functions, Form.LISTS,
                             removed=removed, array_count=array_count, advice="pass arrays")
    ),
]
