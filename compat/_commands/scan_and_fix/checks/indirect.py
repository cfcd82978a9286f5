"""Removed names in strings: probes, dynamic imports and mock patches. None can be rewritten."""

import ast

from ...._catalog.changes.shard_map import OLD_SHARD_MAP
from .. import catalog
from ..context import Context
from ..guards import probed_paths
from ..rules import Rule

_TAKE_A_PATH = {"importlib.import_module", "unittest.mock.patch", "mock.patch"}


def check(context: Context) -> None:
    names = context.names
    for call in names.all(ast.Call):
        paths = []
        match call:
            case ast.Call(func=ast.Name(id="getattr"), args=[_, _]):
                pass  # an ordinary use, spelled differently
            case ast.Call(func=function, args=[ast.Constant(value=str(path)), *_]):
                is_import = isinstance(function, ast.Name) and function.id == "__import__"
                if is_import or _TAKE_A_PATH.intersection(names.paths(function)):
                    paths = [path]
            case _:
                # Inside a removed module, a probe is answered by the stand-in.
                probed = probed_paths(call, names)
                paths = [path for path in probed if not catalog.find(path.rpartition(".")[0])]
        for path in paths:
            path += ".shard_map" * (path == OLD_SHARD_MAP.owner)  # which is what it is wanted for
            found = context.unless_own(catalog.find(path))
            if found and (found.removal.removed or found.removal is OLD_SHARD_MAP):
                note = "it is named in a string"
                context.report(
                    Rule.INDIRECT,
                    call,
                    found.old,
                    found.removal,
                    found.replacement,
                    fixed=False,
                    note=note,
                )
