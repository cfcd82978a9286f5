"""Indexing, and what lies out of range."""

from ..change import Change, Sign

# fmt: off
ROWS = [
    Change("take-clips", "0.3.8",
           old="`take` clamped an index that was out of range",
           new="it gives NaN, or the most extreme integer",
           advice="pass `mode='clip'`",
           restorer="indexing:take_clips", functions=("jax.numpy.take", "jax.Array.take"),
           sign=Sign.WITHOUT_KEYWORD, keyword="mode",
           example="jnp.take(x, jnp.array([9, -1, -9]))"),
]
