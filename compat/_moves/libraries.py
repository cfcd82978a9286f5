"""The aliases that the libraries around JAX have dropped."""

from .move import Move, rows

# fmt: off
ROWS = [
    Move("optax.OptState", stand_in="compat.legacy.OptState", replaces=True,
         advice="subclass typing.NamedTuple"),
    Move("optax.AdditiveWeightDecayState", removed="0.2.0", native="optax.EmptyState"),
    Move("optax.ScaleByFromageState", removed="0.1.0", native="optax.EmptyState"),
    Move("optax.additive_weight_decay", removed="0.2.0", native="optax.add_decayed_weights"),
    Move("chex.assert_tree_all_close", removed="0.1.87", native="chex.assert_trees_all_close"),
    Move("chex.assert_tree_all_equal_structs", removed="0.1.87",
         native="chex.assert_trees_all_equal_structs"),
    *rows("numpy.{}", "object float int complex str", removed="1.24", native="builtins.{}"),
]
