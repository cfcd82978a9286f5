"""Helpers and machinery that JAX has since made private, or rebuilt."""

from .move import Move, rows

# fmt: off
ROWS = [
    *rows("jax.{}", "pxla xla", removed="0.4.14", native="jax.interpreters.{}"),
    Move("jax.interpreters.xla.Device", removed="0.4.11", native="jax.Device"),
    Move("jax.interpreters.xla.xc", removed="0.4.36", internal=True),
    Move("jax.linear_util", "module", removed="0.4.24", native="jax.extend.linear_util"),
    Move("jax.util", "module", removed="0.8.0", internal=True),
    Move("jax._src.util.prod", added="0.2.8", removed="0.4.5", native="math.prod"),
]
