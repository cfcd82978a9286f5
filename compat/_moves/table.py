"""The rows of the table of moves."""

from .move import Move

MOVES: tuple[Move, ...] = (
    Move("jax.soft_pmap", removed="0.3.18", stand_in="compat.soft_pmap"),
    Move("jax.experimental.maps", "module", "0.2.7", "0.4.31", stand_in="compat.maps"),
    Move("jax.experimental.maps.xmap", added="0.2.7", removed="0.4.31", stand_in="compat.xmap"),
    Move("jax.experimental.pjit.pjit", added="0.2.10", stand_in="compat.pjit"),
    Move("jax.tree_leaves", removed="0.6.0", native="jax.tree_util.tree_leaves"),
    Move("jax.numpy.clip(a_min=)", "keyword", removed="0.10.0", native="min"),
)
