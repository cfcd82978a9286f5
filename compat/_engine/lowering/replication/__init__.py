"""The old `shard_map`'s `check_rep`: which values are replicated, and what follows from that.

The body is traced with JAX's own check off, so that gradients taken inside it follow the old rules.
`rules` then finds the mesh axes that each value varies over. `rewriting` replays the body so that
a gradient taken from outside treats a replicated value as one value, not one for each device.
"""
