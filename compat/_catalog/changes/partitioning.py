"""`custom_partitioning`. Its programs are too long for examples, and have tests of their own."""

from ..change import Change, Sign

_MODULE = "jax.experimental.custom_partitioning"
_CLASS = (f"{_MODULE}.custom_partitioning",)

# fmt: off
ENTRIES = [
    Change("partitioning-callbacks", "0.7.0",
           targets=f"{_CLASS[0]}.__call__", callers="everyone",
           old="`custom_partitioning` learnt its shardings from `infer_sharding_from_operands` and "
               "`propagate_user_sharding`, and without a mesh they got `PositionalSharding`s",
           new='it raises "Shardy is used, but sharding propagation callbacks instead of '
               'sharding_rule are provided"',
           advice="pass `sharding_rule=` to `def_partition`",
           restorer="partitioning:callbacks_without_a_rule", module=_MODULE, functions=_CLASS,
           sign=Sign.METHOD, words="def_partition"),
    Change("partitioning-flat-operands", "0.5.3",
           targets=f"{_CLASS[0]}.def_partition",
           old="the function that `partition` returns got the operands' leaves as its arguments",
           new="it gets their pytrees", advice="give it the parameters of the partitioned function",
           restorer="partitioning:flat_operands", callers="program", module=_MODULE),
    Change("partitioning-without-mesh", "0.4.15",
           old="the callbacks of `custom_partitioning` neither took nor returned a mesh, and "
               "before 0.4.11 they took shapes and shardings apart",
           new="each takes the mesh, and shapes that have a `sharding`",
           advice="add the parameter `mesh`, and return it first from `partition`",
           restorer="partitioning:callbacks_without_a_mesh", module=_MODULE, functions=_CLASS,
           sign=Sign.METHOD, words="def_partition"),
]
