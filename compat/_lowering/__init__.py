"""From a function over named axes to `shard_map(loop(vmap(body)))`.

`tracing` records the body once, with each name at its full size. `flow` works out which names
each value varies over. `plan` splits each name into devices, loop steps and a block, and
`named_map` and `blocks` build the maps for those parts around `interpreter`, which replays the
body with each collective rewritten over the parts.
"""
