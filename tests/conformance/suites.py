"""The test files that are run, by release and name."""

from . import failures, shard_map_reasons, suites_0_3_17
from .suite import Suite

_FAILURES = {"shard_map": shard_map_reasons.FAILURES, **failures.BY_SUITE}

_IN_BOTH = (
    "shard_map pjit pmap array multi_device multibackend mesh_utils shard_alike layout memories"
)
_NAMES = {
    "0.4.30": f"{_IN_BOTH} xmap",
    "0.5.3": f"{_IN_BOTH} device linalg_sharding custom_partitioning_sharding_rule",
}

SUITES = {
    "0.3.17": {suite.name: suite for suite in suites_0_3_17.SUITES},
    **{
        release: {
            name: Suite(name, release, failures=_FAILURES.get(name, ())) for name in names.split()
        }
        for release, names in _NAMES.items()
    },
}
