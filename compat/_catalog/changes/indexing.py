"""Indexing, and what lies out of range."""

from ..change import Change, Sign, paths

_BUG = "the old gradient was not that of the function"

# fmt: off
ENTRIES = [
    Change("take-clips", "0.3.8",
           old="`take` clamped an index that was out of range",
           new="it gives NaN, or the most extreme integer", advice="pass `mode='clip'`",
           restorer="indexing:take_clips", functions=("jax.numpy.take", "jax.Array.take"),
           sign=Sign.WITHOUT_WORD, words="mode=",
           example="jnp.take(x, jnp.array([9, -1, -9]))"),
    Change("take-along-axis-clips", "0.3.8",
           old="`take_along_axis` clamped an index that was out of range, and truncated a float",
           new="the first gives NaN, and the second an error", advice="pass `mode='clip'`",
           restorer="indexing:take_along_axis_clips", functions=("jax.numpy.take_along_axis",),
           sign=Sign.WITHOUT_WORD, words="mode=",
           example="jnp.take_along_axis(m, jnp.array([[0], [-100], [4]]), -1)"),
    Change("take-booleans", "0.12.0",
           old="`take` read booleans as the indices 0 and 1", new="it raises an error",
           advice="convert them to `int`", restorer="indexing:booleans_as_indices",
           functions=("jax.numpy.take", "jax.Array.take"), example="jnp.take(x, i > 1)"),
    Change("at-options-by-position", "0.4.14",
           targets="jax.Array.at",
           old="the methods of `x.at[i]` took `indices_are_sorted` and the rest by position",
           new="they take only keywords", advice="use keywords",
           restorer="indexing:options_by_position", example="x.at[i].add(1.0, False, False)"),
    Change("scatter-gradient", "0.3.8",
           old="an update that `x.at[i]` dropped as out of range still got a gradient",
           new="it gets zero", advice="keep indices in range", why_not=_BUG,
           example="gradient(lambda u: x.at[jnp.array([0, 9])].add(u), x[:2])"),
    Change("segment-gradient", "0.2.26",
           old="an element that `segment_sum` dropped as out of range still got a gradient",
           new="it gets zero", advice="keep segment ids in range", why_not=_BUG,
           functions=paths("jax.ops", "segment_sum"), sign=Sign.CALL,
           example="gradient(lambda u: jax.ops.segment_sum(u, jnp.array([0, 5]), 3), x[:2])"),
    Change("clamped-index-gradient", "0.9.0",
           old="a single index that was out of range was clamped, but gave no gradient; at first, "
               "nor did `dynamic_slice` under `vmap`",
           new="the element that is read gets the gradient", advice="keep indices in range",
           why_not=_BUG, example="gradient(lambda x: x[99], x)"),
    Change("boolean-scalar-index", "0.2.21",
           old="`x[True]` read an element", new="it adds an axis, as in NumPy",
           advice="convert the index to `int`", why_not="it was a bug", example="x[True]"),
]
