"""The entries of the catalog, gathered by topic."""

from . import (
    arrays,
    backends,
    calls,
    configuration,
    extensions,
    implied,
    internals,
    libraries,
    neighbours,
    parallel,
    pickled,
    python,
    utilities,
)
from .change import Change
from .changes import (
    collectives,
    hosts,
    indexing,
    nn,
    numerics,
    objects,
    partitioning,
    pmap,
    promotion,
    random,
    shard_map,
    sharding,
    transforms,
)
from .removal import Kind, Removal

TOPICS: dict[str, list[Removal]] = {
    "Maps, meshes and shardings": parallel.ROWS,
    "Arrays and numerics": arrays.ROWS,
    "Trees, callbacks and other utilities": utilities.ROWS,
    "Old ways to call living functions": calls.ROWS,
    "Configuration": configuration.ROWS,
    "jaxlib's extension module": backends.ROWS,
    "Private names in old pickles": pickled.ROWS,
    "JAX's core and interpreters": internals.ROWS,
    "Optax, Chex and NumPy": libraries.ROWS,
    "What libraries and custom primitives were built on": extensions.ROWS,
    "TensorFlow and Biopython": neighbours.ROWS,
    "Python's standard library": python.ROWS,
    "Modules that other imports used to load": implied.ROWS,
}

REMOVALS: tuple[Removal, ...] = tuple(removal for topic in TOPICS.values() for removal in topic)

CHANGE_TOPICS: dict[str, list[Change]] = {
    "Random numbers": random.ROWS,
    "pmap, and the results of the maps": pmap.ROWS,
    "shard_map": shard_map.ROWS,
    "Collectives": collectives.ROWS,
    "Partition specs, meshes and shardings": sharding.ROWS,
    "custom_partitioning": partitioning.ROWS,
    "multihost_utils": hosts.ROWS,
    "Indexing": indexing.ROWS,
    "Neural-network functions": nn.ROWS,
    "Numerical functions": numerics.ROWS,
    "Types and promotion": promotion.ROWS,
    "Arrays as Python objects": objects.ROWS,
    "Transforms, meshes and callbacks": transforms.ROWS,
}

CHANGES: tuple[Change, ...] = tuple(row for topic in CHANGE_TOPICS.values() for row in topic)


def removals_of(*kinds: Kind) -> list[Removal]:
    return [removal for removal in REMOVALS if removal.kind in kinds]
