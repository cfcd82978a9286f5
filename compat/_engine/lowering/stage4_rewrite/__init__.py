"""Stage 4: replay the annotated body inside `shard_map`, a loop and `vmap`."""
