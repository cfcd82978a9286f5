"""Keywords and forms of argument that functions which still exist no longer take."""

from .move import Move, rows

# fmt: off
ROWS = [
    *rows("jax.{}(reduce_axes=)", "grad value_and_grad vjp",
          kind="keyword", added="0.2.17", removed="0.4.26", stand_in="compat.{}"),
    Move("jax.numpy.einsum(braces)", "argument", "0.2.9", "0.4.22", stand_in="compat.einsum"),
    *rows("jax.random.{}(NamedShape)", "uniform normal bernoulli randint truncated_normal",
          kind="argument", added="0.2.10", removed="0.4.31", stand_in="compat.random.{}"),
    Move("jax.tree_util.tree_map(None against a leaf)", "argument", removed="0.4.34",
         stand_in="compat.legacy.tree_map"),

    Move("jax.jit(fun=)", "keyword", removed="0.6.0", stand_in="compat.legacy.jit"),
    Move("jax.jit(options by position)", "argument", removed="0.6.0",
         stand_in="compat.legacy.jit"),
    *(
        Move(f"jax.numpy.{function}({old}=)", "keyword", removed=removed, native=new)
        for function, old, new, removed in [
            ("clip", "a_min", "min", "0.10.0"),
            ("clip", "a_max", "max", "0.10.0"),
            ("reshape", "newshape", "shape", "0.4.36"),
            ("broadcast_to", "arr", "array", "0.4.7"),
        ]
    ),
    *rows("jax.numpy.{}(interpolation=)", "quantile nanquantile percentile nanpercentile",
          kind="keyword", removed="0.8.0", native="method"),
]
