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
    "Maps, meshes and shardings": parallel.ENTRIES,
    "Arrays and numerics": arrays.ENTRIES,
    "Trees, callbacks and other utilities": utilities.ENTRIES,
    "Old ways to call functions that still exist": calls.ENTRIES,
    "Configuration": configuration.ENTRIES,
    "jaxlib's extension module": backends.ENTRIES,
    "Private names in old pickles": pickled.ENTRIES,
    "JAX's core and interpreters": internals.ENTRIES,
    "Optax, Chex and NumPy": libraries.ENTRIES,
    "Extension APIs that libraries and custom primitives used": extensions.ENTRIES,
    "TensorFlow, SciPy, Pillow and Biopython": neighbours.ENTRIES,
    "Python's standard library": python.ENTRIES,
    "Modules that other imports used to load": implied.ENTRIES,
}

REMOVALS: tuple[Removal, ...] = tuple(removal for topic in TOPICS.values() for removal in topic)

CHANGE_TOPICS: dict[str, list[Change]] = {
    "Random numbers": random.ENTRIES,
    "pmap, and the results of the maps": pmap.ENTRIES,
    "shard_map": shard_map.ENTRIES,
    "Collectives": collectives.ENTRIES,
    "Partition specs, meshes and shardings": sharding.ENTRIES,
    "custom_partitioning": partitioning.ENTRIES,
    "multihost_utils": hosts.ENTRIES,
    "Indexing": indexing.ENTRIES,
    "Neural-network functions": nn.ENTRIES,
    "Numerical functions": numerics.ENTRIES,
    "Types and promotion": promotion.ENTRIES,
    "Arrays as Python objects": objects.ENTRIES,
    "Transforms, meshes and callbacks": transforms.ENTRIES,
}

CHANGES: tuple[Change, ...] = tuple(entry for topic in CHANGE_TOPICS.values() for entry in topic)


def removals_of(*kinds: Kind) -> list[Removal]:
    return [removal for removal in REMOVALS if removal.kind in kinds]
