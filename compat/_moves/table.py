"""The rows of the table of moves, gathered by topic."""

from . import (
    arrays,
    calls,
    configuration,
    extensions,
    implied,
    internals,
    libraries,
    parallel,
    python,
    utilities,
)
from .change import Change
from .changes import indexing, pmap
from .move import Kind, Move

TOPICS: dict[str, list[Move]] = {
    "Maps, meshes and shardings": parallel.ROWS,
    "Arrays and numerics": arrays.ROWS,
    "Trees, callbacks and other utilities": utilities.ROWS,
    "Old ways to call living functions": calls.ROWS,
    "Configuration": configuration.ROWS,
    "JAX's core and interpreters": internals.ROWS,
    "Optax, Chex and NumPy": libraries.ROWS,
    "What libraries and custom primitives were built on": extensions.ROWS,
    "Python's standard library": python.ROWS,
    "Modules that other imports used to load": implied.ROWS,
}

MOVES: tuple[Move, ...] = tuple(move for topic in TOPICS.values() for move in topic)

CHANGE_TOPICS: dict[str, list[Change]] = {
    "pmap, and the results of the maps": pmap.ROWS,
    "Indexing": indexing.ROWS,
}

CHANGES: tuple[Change, ...] = tuple(row for topic in CHANGE_TOPICS.values() for row in topic)


def moves_of(*kinds: Kind) -> list[Move]:
    return [move for move in MOVES if move.kind in kinds]
