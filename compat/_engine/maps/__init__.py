"""The public maps. Each builds a `Program` per signature; `dispatch` caches and calls those."""

from .constraint import with_sharding_constraint
from .pjit import pjit
from .pmap import pmap
from .shard_map import shard_map
from .shardings import AUTO, FROM_GDA
from .soft_pmap import soft_pmap
from .xmap import xmap

__all__ = [
    "AUTO",
    "FROM_GDA",
    "pjit",
    "pmap",
    "shard_map",
    "soft_pmap",
    "with_sharding_constraint",
    "xmap",
]
