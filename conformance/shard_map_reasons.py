"""Why methods of shard_map_test.py fail, at JAX 0.4.30 and 0.5.3."""

FAILURES = ()
