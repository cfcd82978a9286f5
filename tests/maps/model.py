"""What each collective means, on whole arrays with one leading dimension per name.

Written with jax.numpy alone, so that it can be differentiated.
"""

import jax.numpy as jnp
import numpy as np


def over_names(function, x, dims):
    """Apply `function` to `x` with `dims` merged into one leading dimension of rows.

    `function` sees the other names merged into a second dimension, and keeps those two.
    """
    count = 2
    others = [dim for dim in range(count) if dim not in dims]
    moved = jnp.transpose(x, [*dims, *others, *range(count, x.ndim)])
    rows = int(np.prod(moved.shape[: len(dims)]))
    result = function(moved.reshape(rows, -1, *x.shape[count:]))
    result = result.reshape(*moved.shape[:count], *result.shape[2:])
    return jnp.transpose(result, [*np.argsort([*dims, *others]), *range(count, result.ndim)])


def in_groups(function, groups):
    """A function of rows, applied to each group of them apart."""
    if groups is None:
        return function
    order = np.argsort(np.concatenate(groups))
    return lambda x: jnp.concatenate([function(x[np.array(group)]) for group in groups])[order]


def reduction(reduce):
    return lambda x: jnp.broadcast_to(reduce(x, axis=0, keepdims=True), x.shape)


def all_gather(axis, tiled):
    def gather(x):
        joined = (jnp.concatenate if tiled else jnp.stack)(list(x), axis + 1)
        return jnp.stack([joined] * len(x))

    return gather


def all_to_all(split, concat):
    """The tiled form."""

    def exchange(x):
        pieces = [jnp.split(row, len(x), split + 1) for row in x]
        return jnp.stack([jnp.concatenate(column, concat + 1) for column in zip(*pieces)])

    return exchange


def psum_scatter(axis):
    """The tiled form."""
    return lambda x: jnp.stack(jnp.split(x.sum(0), len(x), axis + 1))


def ppermute(pairs):
    def permute(x):
        source_of = {to: source for source, to in pairs}
        return jnp.stack([x[source_of[i]] if i in source_of else 0 * x[i] for i in range(len(x))])

    return permute


def add_index(x):
    return x + jnp.arange(len(x)).reshape(-1, *[1] * (x.ndim - 1))
