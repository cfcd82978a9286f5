"""The old `shard_map`."""

from ..change import Change

ROWS: list[Change] = []
