"""Asks a real release which private names of a test file also have a public path."""

import importlib
import inspect
import pkgutil
import re
import sys
import warnings
from pathlib import Path

import jax

from . import source
from .privacy import SCAFFOLDING

#: Public modules that neither `import jax` nor the test file need have loaded.
_ALSO = (
    "jax.ad_checkpoint jax.extend jax.experimental.custom_partitioning jax.experimental.layout "
    "jax.experimental.mesh_utils jax.experimental.pjit jax.experimental.shard "
    "jax.experimental.maps jax.test_util"
)
#: Reachable with no underscore, but a path outside them is the one that users knew.
_LAST_RESORT = ("jax.interpreters", "jax.lib", "jax.extend", "jax.core")


def find(tree):
    """The public path of each private one that has any."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        public = _public_objects()
        found = {}
        for path in sorted(set(source.private_paths(tree, source.private_imports(tree)))):
            path, value = _first_beyond_modules(path)
            is_plain = value is None or isinstance(value, int | str) or inspect.ismodule(value)
            if id(value) in public and not is_plain and not source.is_under(path, SCAFFOLDING):
                found[path] = min(public[id(value)], key=lambda one: _rank(one, path))
    return found


def _public_objects():
    for name in _ALSO.split():
        if importlib.util.find_spec(name):
            importlib.import_module(name)
    paths = {}
    for name, module in list(sys.modules.items()):
        if source.is_under(name, [jax.__name__]) and "._" not in name:
            for attribute in _exports(module) & vars(module).keys():
                paths.setdefault(id(vars(module)[attribute]), []).append(f"{name}.{attribute}")
    return paths


def _exports(module):
    """What a module defines or, as JAX's public modules do, imports with `as`."""
    file = vars(module).get("__file__") or ""
    text = Path(file).read_text(encoding="utf-8") if file.endswith(".py") else ""
    return set(re.findall(r"(?:\bas |^def |^class |^(?=\w+ =))([a-zA-Z]\w*)", text, re.MULTILINE))


def _first_beyond_modules(path):
    parts = path.split(".")
    for length in range(3, len(parts) + 1):
        path = ".".join(parts[:length])
        try:
            value = pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            return path, None
        if not inspect.ismodule(value):
            break
    return path, value


def _rank(public, private):
    is_renamed = public.rpartition(".")[2] != private.rpartition(".")[2]
    is_experimental = public.startswith("jax.experimental")
    return is_renamed, source.is_under(public, _LAST_RESORT), is_experimental, len(public), public
