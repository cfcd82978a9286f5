"""From a function over named axes to `shard_map(loop(vmap(body)))`, in four stages.

1. Plan: split each name into devices, loop steps and a block.
2. Analyse: trace the body with each name at its full size, and find what each value varies over.
3. Choose blocks: decide how many of a device's rows to vectorise together.
4. Rewrite: replay the body inside the maps for those parts, with each collective rewritten.

`primitives` has the one record for each primitive that stages 2 and 4 follow.
"""
