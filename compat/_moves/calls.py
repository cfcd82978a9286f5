"""Keywords and forms of argument that functions which still exist no longer take.

A keyword with neither a new name nor a stand-in never changed the result, and is dropped.
"""

from .move import Move, rows

# fmt: off
_INITIALIZERS = "uniform normal variance_scaling " + " ".join(
    f"{name}_{distribution}"
    for name in ("glorot", "xavier", "he", "kaiming", "lecun")
    for distribution in ("normal", "uniform")
)

ROWS = [
    *rows("jax.{}(reduce_axes=)", "grad value_and_grad vjp",
          kind="keyword", added="0.2.17", removed="0.4.26", stand_in="compat.{}"),
    Move("jax.numpy.einsum(braces)", "argument", "0.2.9", "0.4.22", stand_in="compat.einsum"),
    *rows("jax.random.{}(NamedShape)", "uniform normal bernoulli randint truncated_normal",
          kind="argument", added="0.2.10", removed="0.4.31", stand_in="compat.random.{}"),
    *rows("jax.nn.initializers.{}(NamedShape for its result)", _INITIALIZERS,
          kind="argument", added="0.2.10", removed="0.4.31", stand_in="compat.nn.initializers.{}"),
    *rows("jax.nn.{}(named axis)", "softmax log_softmax one_hot logsumexp",
          kind="argument", added="0.2.10", removed="0.4.31", stand_in="compat.nn.{}"),
    Move("jax.scipy.special.logsumexp(named axis)", "argument", "0.2.10", "0.4.31",
         stand_in="compat.nn.logsumexp"),
    Move("jax.lax.with_sharding_constraint(axis_resources=)", "keyword", "0.4.1", "0.4.11",
         native="shardings"),
    Move("jax.tree_util.tree_map(None against a leaf)", "argument", removed="0.4.34",
         stand_in="compat.legacy.tree_map"),

    Move("jax.jit(fun=)", "keyword", removed="0.6.0", stand_in="compat.legacy.jit"),
    Move("jax.jit(options by position)", "argument", removed="0.6.0",
         stand_in="compat.legacy.jit", replaces=True),
    Move("jax.pmap(global_arg_shapes=)", "keyword", "0.2.7", "0.10.0", advice="delete it"),
    Move("jax.pmap(inputs placed elsewhere)", "argument", removed="0.8.0",
         advice="pass them through jax.device_get or jax.device_put first"),
    *rows("jax.{}(concrete=)", "checkpoint remat", kind="keyword", removed="0.3.17",
          advice="delete it, and name what must be concrete in static_argnums"),
    Move("jax.pure_callback(vectorized=)", "keyword", "0.3.17", "0.6.0",
         stand_in="compat.legacy.pure_callback"),
    Move("jax.pure_callback(no vmap_method)", "argument", "0.3.17", "0.6.0",
         stand_in="compat.legacy.pure_callback"),
    Move("jax.experimental.shard_map.shard_map(auto=)", "keyword", "0.4.3", "0.8.0",
         stand_in="compat.legacy.shard_map"),
    *rows("jax.{}(named_shape=)", "ShapeDtypeStruct core.ShapedArray",
          kind="keyword", removed="0.4.34", advice="delete it"),

    *(
        Move(f"jax.numpy.{function}({old}=)", "keyword", removed=removed, native=new)
        for function, old, new, removed in [
            ("clip", "a_min", "min", "0.10.0"),
            ("clip", "a_max", "max", "0.10.0"),
            ("reshape", "newshape", "shape", "0.4.36"),
            ("broadcast_to", "arr", "array", "0.4.30"),
        ]
    ),
    *rows("jax.numpy.{}(interpolation=)", "quantile nanquantile percentile nanpercentile",
          kind="keyword", removed="0.8.0", native="method"),
    *rows("jax.numpy.{}(kind=)", "sort argsort", kind="keyword", removed="0.4.30",
          advice="delete it: the sort is stable"),
    *rows("jax.nn.{}(initial=)", "softmax log_softmax", kind="keyword", removed="0.4.36",
          advice="delete it"),
    Move("jax.scipy.linalg.solve(sym_pos=)", "keyword", removed="0.4.30",
         stand_in="compat.legacy.solve", advice="use assume_a='pos'"),
    Move("jax.numpy.clip(by keyword)", "argument", removed="0.10.0", signature="a, /"),
    Move("jax.numpy.where(by keyword)", "argument", removed="0.4.27",
         signature="condition, x, y, /"),
    *(
        Move(f"jax.{function}(by position)", "argument", removed=removed, signature=signature)
        for function, removed, signature in [
            ("numpy.array", "0.11.0", "object, dtype, *, copy, order, ndmin"),
            ("lax.dot", "0.9.0", "lhs, rhs, *, precision, preferred_element_type"),
            ("lax.linalg.cholesky", "0.4.27", "x, *, symmetrize_input"),
            ("lax.linalg.eigh", "0.4.27", "x, *, lower, symmetrize_input"),
            ("lax.linalg.qr", "0.4.27", "x, *, full_matrices"),
            ("lax.linalg.svd", "0.4.27", "x, *, full_matrices, compute_uv"),
            ("lax.linalg.triangular_solve", "0.4.27",
             "a, b, *, left_side, lower, transpose_a, conjugate_a, unit_diagonal"),
        ]
    ),
    *rows("jax.numpy.{}(mask of numbers)", "sum prod mean var std max min",
          kind="argument", removed="0.8.0", advice="make `where` boolean"),
    *rows("jax.numpy.{}(nested lists)", "hstack vstack column_stack",
          kind="argument", removed="0.10.0", advice="pass arrays"),
    Move("jax.numpy.dstack(nested lists)", "argument", removed="0.6.0", advice="pass arrays"),
    *(
        row
        for functions, removed, signature in [
            ("atleast_1d atleast_2d atleast_3d", "0.10.0", "*arrays"),
            ("linalg.norm", "0.4.30", "x"),
            ("meshgrid broadcast_arrays", "0.3.17", "*arrays"),
            ("broadcast_to roll unique average nonzero argwhere", "0.3.17", "a"),
            ("take allclose isclose searchsorted digitize percentile", "0.3.17", "a, b"),
        ]
        for row in rows("jax.numpy.{}(lists)", functions, kind="argument", removed=removed,
                        signature=signature, advice="pass arrays")
    ),
]
