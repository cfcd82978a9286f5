"""A file that uses `jax.shard_map` where JAX has it, and the old `shard_map` elsewhere."""

import ast

from ...._catalog.changes.shard_map import GRADIENTS, OLD_SHARD_MAP
from .. import catalog
from ..context import Context
from ..findings import Finding, Mend
from ..guards import probed_paths
from ..rules import Rule

_NEW = "jax.shard_map"
_OLD = {OLD_SHARD_MAP.path, OLD_SHARD_MAP.stand_in}
_MESSAGE = (
    f"this prefers {_NEW} to the old shard_map, but they differ: {OLD_SHARD_MAP.advice}; if the "
    f"code was tested before JAX {GRADIENTS.changed}, use only {OLD_SHARD_MAP.stand_in}"
)


def check(context: Context) -> None:
    names = context.names
    paths = [(found.alias, found.path) for found in names.imports]
    for node in names.all(ast.Attribute):
        paths += [(node, path) for path in names.paths(node)]  # type: ignore[misc]
    for call in names.all(ast.Call):
        paths += [(call, path) for path in probed_paths(call, names)]  # type: ignore[misc]
    new_uses = [node for node, path in paths if path == _NEW]
    has_old = any(path in _OLD for _, path in paths)
    if new_uses and has_old and context.unless_own(catalog.find(OLD_SHARD_MAP.path)):
        first = min(new_uses, key=lambda node: node.lineno)
        if context.wants_even_if_guarded(Rule.INDIRECT, first):
            place = context.locate(first)
            context.findings.append(Finding(Rule.INDIRECT, place, _MESSAGE, Mend.PERSON, _NEW))
